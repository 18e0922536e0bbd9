#include "sinks/summary_grids.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr const char* kUnknown = "-";

Cell error_count(std::uint64_t count) {
  return {std::to_string(count), count > 0 ? Emphasis::Alarm : Emphasis::None};
}

GridRow heading(std::initializer_list<const char*> before, std::initializer_list<const char*> after) {
  GridRow row;
  for (const auto& titles : {before, {"MIN", "MEAN", "P50", "P90", "P99", "MAX"}, after}) {
    for (const char* title : titles) {
      row.push_back({title, Emphasis::Heading});
    }
  }
  return row;
}

void add_latencies(const Row& row, GridRow& cells) {
  const Histogram& values = row.stats.latency_ns;
  if (values.count() == 0) {
    cells.insert(cells.end(), 6, {kUnknown});
    return;
  }
  for (const std::int64_t value : {values.min(), values.mean(), values.percentile(50), values.percentile(90),
                                   values.percentile(99), values.max()}) {
    cells.push_back({(row.timing == Timing::LowerBound ? ">" : "") + format_duration(value)});
  }
}

// Two files of one name are told apart by their paths.
std::string distinct_name(const Row& row, const Summary& summary) {
  const bool shared = row.model != nullptr && std::ranges::any_of(summary.models, [&](const Row& other) {
                        return other.name == row.name && other.model->path != row.model->path;
                      });
  if (!shared || !row.model->path) {
    return row.name;
  }
  return row.model->path->ends_with(row.name) ? *row.model->path : row.name + " from " + *row.model->path;
}

std::string running_note(const Stats& stats) {
  if (stats.in_flight == 0) {
    return "";
  }
  return fmt::format("{} running, {}for {}", stats.in_flight, stats.in_flight > 1 ? "one " : "",
                     format_duration(stats.oldest.all().front().call.duration_ns));
}

GridRow common_cells(const Row& row, const Summary& summary, GroupBy by) {
  GridRow cells = {row_title(row, summary, by, running_note(row.stats)),
                   {std::to_string(row.stats.calls)},
                   error_count(row.stats.errors)};
  add_latencies(row, cells);
  return cells;
}

}  // namespace

std::string quantity(std::optional<double> value) {
  if (!value) {
    return kUnknown;
  }
  double scaled = *value;
  for (const char* suffix : {"", "k", "M"}) {
    if (scaled < kLargestThreeDigits) {
      return (scaled == std::floor(scaled) ? fmt::format("{}", scaled) : three_digits(scaled)) + suffix;
    }
    scaled /= 1000;
  }
  return three_digits(scaled) + "G";
}

std::optional<std::string> only_runtime(const Summary& summary) {
  const auto differs = [&](const Row& row) {
    return row.model->runtime != summary.models.front().model->runtime;
  };
  if (summary.models.empty() || std::ranges::any_of(summary.models, differs)) {
    return std::nullopt;
  }
  return summary.models.front().model->runtime;
}

Cell row_title(const Row& row, const Summary& summary, GroupBy by, const std::string& last_note) {
  std::vector<std::string> notes;
  if (row.model != nullptr && !only_runtime(summary)) {
    notes.push_back(row.model->runtime);
  }
  if (row.placement) {
    notes.emplace_back(row.placement == Placement::Unassigned ? "unassigned" : "outside any inference");
  }
  if (row.timing == Timing::Submit) {
    notes.emplace_back("submission only");
  }
  if (by == GroupBy::Process && row.pid) {
    notes.push_back(fmt::format("pid {}", *row.pid));
  } else if (row.process_count > 1) {
    notes.push_back(fmt::format("{} processes", row.process_count));
  }
  for (const auto& [label, value] : row.labels) {
    notes.push_back(fmt::format("{} {}", label, value));
  }
  if (row.stats.load_errors > 0) {
    notes.push_back(counted(row.stats.load_errors, "failed load"));
  }
  if (!last_note.empty()) {
    notes.push_back(last_note);
  }
  const std::string name = distinct_name(row, summary);
  return {printable(notes.empty() ? name : fmt::format("{} ({})", name, join(notes, ", ")))};
}

std::vector<GridRow> model_grid(const Summary& summary, GroupBy by) {
  std::vector<GridRow> grid = {heading({"MODEL", "INFER", "ERR"}, {"BATCH", "ITEMS/S", "LOAD"})};
  for (const Row& row : summary.models) {
    const Stats& stats = row.stats;
    GridRow& cells = grid.emplace_back(common_cells(row, summary, by));
    cells.push_back({quantity(stats.mean_batch())});
    cells.push_back({quantity(summary.per_second(stats.known_items()))});
    cells.push_back({stats.load_ns.count() > 0 ? format_duration(stats.load_ns.mean()) : kUnknown});
  }
  return grid;
}

std::vector<GridRow> function_grid(const Summary& summary, GroupBy by) {
  std::vector<GridRow> grid = {heading({"FUNCTION", "CALLS", "ERR"}, {"CALLS/S"})};
  for (const Row& row : summary.functions) {
    grid.emplace_back(common_cells(row, summary, by))
        .push_back({quantity(summary.per_second(row.stats.calls))});
  }
  return grid;
}

}  // namespace infertrace
