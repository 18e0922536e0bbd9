#include <fmt/core.h>

#include <algorithm>

#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "sinks/format.h"
#include "sinks/table_details.h"
#include "sinks/text_layout.h"

namespace infertrace {
namespace {

constexpr const char* kUnknown = "-";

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

std::optional<std::string> only_runtime(const Summary& summary) {
  const auto differs = [&](const Row& row) {
    return row.model->runtime != summary.models.front().model->runtime;
  };
  if (summary.models.empty() || std::ranges::any_of(summary.models, differs)) {
    return std::nullopt;
  }
  return summary.models.front().model->runtime;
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

class TableFormat final : public Format {
 public:
  explicit TableFormat(TableStyle style) : style_(std::move(style)) {}

  std::string ready(const Ready& ready) override {
    start_ns_ = ready.monotonic_ns;
    return "";
  }

  std::string call(const Call& call) override {
    std::string line =
        fmt::format("{:11.6f} {:>7}/{:<7} {:<9} {:>7} {:<9} {}",
                    static_cast<double>(call.begin.time_ns - start_ns_) / kSecond, call.process->pid,
                    call.begin.tid, name_of(call.begin.kind),
                    (call.timing == Timing::LowerBound ? ">" : "") + format_duration(call.duration_ns),
                    name_of(call.outcome),
                    printable(call.model != nullptr && !call.is_detail() ? call.model->name : *call.name));
    if (call.node != nullptr) {
      line += " at " + printable(*call.node);
    }
    if (const auto& shape = call.begin.input_shape) {
      std::vector<std::string> sizes;
      std::ranges::transform(*shape, std::back_inserter(sizes),
                             [](auto size) { return std::to_string(size); });
      line += fmt::format(" [{}]", join(sizes, ","));
    } else if (call.begin.batch) {
      line += fmt::format(" batch={}", *call.begin.batch);
    }
    if (call.stack != nullptr) {
      line += " < " + stack_text(*call.stack);
    }
    if (std::exchange(calls_have_heading_, true)) {
      return line + '\n';
    }
    return fmt::format("{:>11} {:>7}/{:<7} {:<9} {:>7} {:<9} {}\n{}\n", "START(s)", "PID", "TID", "KIND",
                       "TIME", "OUTCOME", "NAME", line);
  }

  std::string summary(const Summary& summary) override {
    const Canvas canvas{style_.width(), style_.colour};
    const auto runtime = only_runtime(summary);
    std::string text = '\n' + wrap({fmt::format("{} after {}{}", summary.final ? "Final summary" : "Summary",
                                                format_duration(summary.elapsed_ns),
                                                runtime ? printable(" (" + *runtime + ")") : "")},
                                   canvas);
    if (!summary.models.empty()) {
      text += lay_out_grid(model_grid(summary), canvas);
    }
    if (!summary.functions.empty()) {
      text += (summary.models.empty() ? "" : "\n") + lay_out_grid(function_grid(summary), canvas);
    }
    for (const auto* rows : {&summary.models, &summary.functions, &summary.other_operators}) {
      for (const Row& row : *rows) {
        text += row_details(title(row, summary).text, row.stats, canvas);
      }
    }
    for (const Warning& warning : summary.warnings) {
      text += wrap({"warning: " + printable(warning.message), Emphasis::Caution}, canvas);
    }
    calls_have_heading_ = false;
    return text;
  }

 private:
  Cell title(const Row& row, const Summary& summary) const {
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
    if (style_.by == GroupBy::Process && row.pid) {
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
    if (row.stats.in_flight > 0) {
      notes.push_back(fmt::format("{} running", row.stats.in_flight));
    }
    const std::string name = distinct_name(row, summary);
    return {printable(notes.empty() ? name : fmt::format("{} ({})", name, join(notes, ", ")))};
  }

  GridRow common_cells(const Row& row, const Summary& summary) const {
    GridRow cells = {title(row, summary), {std::to_string(row.stats.calls)}, error_count(row.stats.errors)};
    add_latencies(row, cells);
    return cells;
  }

  std::vector<GridRow> model_grid(const Summary& summary) const {
    std::vector<GridRow> grid = {heading({"MODEL", "INFER", "ERR"}, {"BATCH", "ITEMS/S", "LOAD"})};
    for (const Row& row : summary.models) {
      const Stats& stats = row.stats;
      GridRow& cells = grid.emplace_back(common_cells(row, summary));
      cells.push_back({quantity(stats.mean_batch())});
      cells.push_back({quantity(summary.per_second(stats.known_items()))});
      cells.push_back({stats.load_ns.count() > 0 ? format_duration(stats.load_ns.mean()) : kUnknown});
    }
    return grid;
  }

  std::vector<GridRow> function_grid(const Summary& summary) const {
    std::vector<GridRow> grid = {heading({"FUNCTION", "CALLS", "ERR"}, {"CALLS/S"})};
    for (const Row& row : summary.functions) {
      grid.emplace_back(common_cells(row, summary))
          .push_back({quantity(summary.per_second(row.stats.calls))});
    }
    return grid;
  }

  TableStyle style_;
  std::int64_t start_ns_ = 0;
  bool calls_have_heading_ = false;
};

}  // namespace

std::unique_ptr<Format> make_table_format(TableStyle style) {
  return std::make_unique<TableFormat>(std::move(style));
}

}  // namespace infertrace
