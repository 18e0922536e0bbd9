#include <fmt/core.h>

#include <utility>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "sinks/format.h"
#include "sinks/summary_grids.h"
#include "sinks/table_details.h"
#include "sinks/time_details.h"

namespace infertrace {
namespace {

class TableFormat final : public Format {
 public:
  explicit TableFormat(TableStyle style) : style_(std::move(style)) {}

  std::string ready(const RunInfo& run) override {
    start_ns_ = start_ns_.value_or(run.monotonic_ns);
    return "";
  }

  std::string call(const Call& call) override {
    std::string line =
        fmt::format("{:11.6f} {:>7}/{:<7} {:<9} {:>7} {:<9} {}",
                    static_cast<double>(call.begin.time_ns - start_ns_.value_or(0)) / kSecond,
                    call.process->pid, call.begin.tid, name_of(call.begin.kind),
                    (call.timing == Timing::LowerBound ? ">" : "") + format_duration(call.duration_ns),
                    name_of(call.outcome),
                    printable(call.model != nullptr && !call.is_detail() ? call.model->name : *call.name));
    if (call.node != nullptr) {
      line += " at " + printable(*call.node);
    }
    if (const auto& shape = call.begin.input_shape) {
      line += ' ' + shape_text(*shape);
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
      text += lay_out_grid(model_grid(summary, style_.by), canvas);
    }
    if (!summary.functions.empty()) {
      text += (summary.models.empty() ? "" : "\n") + lay_out_grid(function_grid(summary, style_.by), canvas);
    }
    if (const std::vector<GridRow> split = split_grid(summary, style_.by); !split.empty()) {
      text += '\n' + lay_out_grid(split, canvas);
    }
    for (const auto* rows : {&summary.models, &summary.functions, &summary.other_operators}) {
      for (const Row& row : *rows) {
        text += row_details(row_title(row, summary, style_.by).text, row.stats, canvas);
      }
    }
    for (const DeviceRow& row : summary.devices) {
      text += details_text(device_details(row), canvas);
    }
    for (const std::string& sentence : overhead_sentences(summary.overhead)) {
      text += '\n' + wrap({sentence}, canvas);
    }
    for (const Warning& warning : summary.warnings) {
      text += wrap({"warning: " + printable(warning.message), Emphasis::Caution}, canvas);
    }
    calls_have_heading_ = false;
    return text;
  }

 private:
  TableStyle style_;
  std::optional<std::int64_t> start_ns_;
  bool calls_have_heading_ = false;
};

}  // namespace

std::unique_ptr<Format> make_table_format(TableStyle style) {
  return std::make_unique<TableFormat>(std::move(style));
}

}  // namespace infertrace
