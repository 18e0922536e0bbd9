#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/duration.h"
#include "base/text.h"
#include "sinks/comparison_format.h"
#include "sinks/summary_grids.h"

namespace infertrace {
namespace {

std::string figure(Metric metric, std::optional<double> value) {
  if (!value) {
    return "-";
  }
  if (metric == Metric::Errors) {
    return fmt::format("{:.2f}%", *value);
  }
  return metric == Metric::Throughput ? quantity(value) + "/s" : format_duration(std::llround(*value));
}

std::string signed_percent(Metric metric, double value) {
  constexpr double kLargest = 9999;
  if (value > kLargest) {
    return fmt::format(">+{}%", kLargest);
  }
  return metric == Metric::Errors ? fmt::format("{:+.2f}pt", value) : fmt::format("{:+.1f}%", value);
}

GridRow cells(const std::string& title, const Change& change) {
  const Verdict verdict = change.verdict();
  std::string words(name_of(verdict));
  std::ranges::replace(words, '_', ' ');
  const auto percent = [&](double Estimate::* part) {
    return signed_percent(change.metric, *change.estimate.*part);
  };
  return {{title + std::string(name_of(change.metric))},
          {figure(change.metric, change.before)},
          {figure(change.metric, change.after)},
          {change.estimate ? percent(&Estimate::percent) : "-"},
          {change.estimate ? percent(&Estimate::low) + " to " + percent(&Estimate::high) : "-"},
          {words, verdict == Verdict::Worse ? Emphasis::Alarm : Emphasis::None}};
}

// A model has many operators, so each shows its median and whatever else has clearly changed.
bool is_shown(const Compared& row, const Change& change) {
  return row.key.operation.empty() || change.metric == Metric::P50 ||
         (change.metric != Metric::Throughput && change.estimate && change.estimate->is_clear());
}

}  // namespace

std::string comparison_table(const Comparison& comparison, Canvas canvas) {
  std::string text = wrap({fmt::format("{} before, {} after. The intervals have {}% confidence.",
                                       counted(comparison.runs_before, "run"), comparison.runs_after,
                                       100 * Comparison::kConfidence)},
                          canvas);
  for (auto row = comparison.rows.begin(); row != comparison.rows.end();) {
    const FigureKey& key = row->key;
    std::vector<GridRow> grid(1);
    for (const char* heading : {"", "BEFORE", "AFTER", "CHANGE", "INTERVAL", "VERDICT"}) {
      grid[0].push_back({heading, Emphasis::Heading});
    }
    for (; row != comparison.rows.end() && row->key.runtime == key.runtime && row->key.model == key.model;
         ++row) {
      for (const Change& change : row->changes) {
        if (is_shown(*row, change)) {
          grid.push_back(cells(
              row->key.operation.empty() ? "  " : "    " + printable(row->key.operation) + ' ', change));
        }
      }
    }
    text += '\n' + wrap({printable(key.runtime.empty() ? key.model : key.model + " (" + key.runtime + ')'),
                         Emphasis::Heading},
                        canvas);
    text += lay_out_grid(grid, canvas);
  }
  for (const Unmatched& each : comparison.unmatched) {
    text += wrap({printable(fmt::format("warning: {} is not compared: {}", each.key.model, each.reason)),
                  Emphasis::Caution},
                 canvas);
  }
  for (const Warning& warning : comparison.warnings) {
    text += wrap({"warning: " + printable(warning.message), Emphasis::Caution}, canvas);
  }
  return text;
}

}  // namespace infertrace
