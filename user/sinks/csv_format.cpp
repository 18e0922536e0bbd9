#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "analysis/tail/tail.h"
#include "base/text.h"
#include "sinks/format.h"

namespace infertrace {
namespace {

constexpr std::string_view kSummaryColumns =
    "kind,final,start_ns,elapsed_ns,observed_ns,pid,process,labels,runtime,model,model_path,name,timing,"
    "calls,errors,"
    "in_flight,items,items_per_second,batch_mean,min_ns,mean_ns,p50_ns,p90_ns,p99_ns,max_ns,sum_ns,self_ns,"
    "loads,"
    "load_errors,load_ns,lost_events,warnings,gpu_kernels,gpu_copy_bytes,gpu_busy_ns,gpu_wait_ns,"
    "on_cpu_ns,run_queue_ns,blocked_ns,context_switches,major_faults,tail_cause,tail,oldest_age_ns,"
    "prefill_tokens,decode_tokens,first_token_mean_ns,output_token_mean_ns,"
    "detail_fraction,net_self_ns,overhead_ns";
constexpr std::string_view kCallColumns =
    "kind,id,parent,pid,tid,runtime,model,name,node,start_ns,duration_ns,timing,batch,input_shape,outcome,"
    "on_cpu_ns,run_queue_ns,blocked_ns,context_switches,major_faults";

// A spreadsheet would run a cell that starts like a formula. It may also split at semicolons and ignore the
// quotes, so the same goes for what follows one.
std::string text_cell(std::string_view text) {
  std::string cell;
  bool at_start = true;
  for (const char letter : printable(text)) {
    cell += at_start && std::string_view("=+-@").find(letter) != std::string_view::npos ? "'" : "";
    cell += letter == '"' ? "\"\"" : std::string(1, letter);
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
  }
  return cell.find_first_of(",;\"") == std::string::npos ? cell : '"' + cell + '"';
}

// What is not set is unknown, and stays empty.
class Line {
 public:
  Line& text(std::string_view column, std::string_view value) {
    cells_[column] = text_cell(value);
    return *this;
  }
  template <typename Number>
  Line& number(std::string_view column, Number value) {
    cells_[column] = fmt::format("{}", value);
    return *this;
  }
  template <typename Number>
  Line& number(std::string_view column, std::optional<Number> value) {
    return value ? number(column, *value) : *this;
  }

  std::string under(std::string_view columns) const {
    std::string line;
    for (const std::string_view column : split(columns, ',')) {
      const auto cell = cells_.find(column);
      line += (cell != cells_.end() ? cell->second : "") + ',';
    }
    line.back() = '\n';
    return line;
  }

 private:
  std::map<std::string_view, std::string> cells_;
};

Line with_identity(Line line, const Row& row) {
  std::vector<std::string> labels;
  for (const auto& [key, value] : row.labels) {
    labels.push_back(fmt::format("{}={}", key, value));
  }
  line.number("pid", row.pid).text("process", row.process.value_or("")).text("labels", join(labels, " "));
  if (row.model != nullptr) {
    line.text("runtime", row.model->runtime)
        .text("model", row.name)
        .text("model_path", row.model->path.value_or(""))
        .number("detail_fraction", row.stats.detail_fraction());
  } else {
    line.text(row.placement ? "runtime" : "name", row.name);
  }
  return line;
}

Line with_gpu(Line line, const GpuWork& work) {
  return line.number("gpu_kernels", work.known_kernels())
      .number("gpu_copy_bytes", work.copies.total().known_bytes())
      .number("gpu_busy_ns", work.timed(work.busy_ns))
      .number("gpu_wait_ns", work.wait_ns);
}

// One for all that a process did with a device, and one for the part that is no model's.
std::string device_lines(Line line, const DeviceRow& row) {
  line.number("pid", row.process->pid).text("process", row.process->name).number("name", row.device);
  const std::string kind = row.device ? "gpu" : "cuda";
  return with_gpu(line, row.work).text("kind", kind).under(kSummaryColumns) +
         with_gpu(line, row.unattributed).text("kind", "unattributed_" + kind).under(kSummaryColumns);
}

Line with_times(Line line, const ThreadTimes& times, std::int64_t blocked_ns) {
  return line.number("on_cpu_ns", times.on_cpu_ns)
      .number("run_queue_ns", times.run_queue_ns)
      .number("blocked_ns", blocked_ns)
      .number("context_switches", times.switches)
      .number("major_faults", times.major_faults);
}

Line with_explanation(Line line, const Stats& stats) {
  const Tail tail = explain_tail(stats.bands);
  line.text("tail_cause", tail.cause ? name_of(*tail.cause) : "").text("tail", tail.text);
  if (stats.in_flight > 0) {
    line.number("oldest_age_ns", stats.oldest.all().front().call.duration_ns);
  }
  if (const TokenStats& tokens = stats.tokens; !tokens.empty()) {
    const auto mean = [](const Histogram& times) {
      return times.count() > 0 ? std::optional(times.mean()) : std::nullopt;
    };
    line.number("prefill_tokens", tokens.prefill.tokens)
        .number("decode_tokens", tokens.decode.tokens)
        .number("first_token_mean_ns", mean(tokens.prefill.sequence_ns))
        .number("output_token_mean_ns", mean(tokens.decode.sequence_ns));
  }
  const Sums<std::int64_t> total = stats.bands.total();
  return total[Sum::TimedCalls] > 0 ? with_times(line, total.thread_times(), total[Sum::Blocked]) : line;
}

Line with_figures(Line line, const Row& row, const Summary& summary) {
  const Stats& stats = row.stats;
  const Histogram& latency = stats.latency_ns;
  line.text("kind", row.model != nullptr ? "model" : "function")
      .text("timing", name_of(row.timing))
      .number("calls", stats.calls)
      .number("errors", stats.errors)
      .number("in_flight", stats.in_flight)
      .number("sum_ns", latency.sum());
  if (latency.count() > 0) {
    line.number("min_ns", latency.min())
        .number("mean_ns", latency.mean())
        .number("p50_ns", latency.percentile(50))
        .number("p90_ns", latency.percentile(90))
        .number("p99_ns", latency.percentile(99))
        .number("max_ns", latency.max());
  }
  if (row.model != nullptr) {
    line.number("items", stats.known_items())
        .number("items_per_second", summary.per_second(stats.known_items()))
        .number("batch_mean", stats.mean_batch())

        .number("loads", stats.loads)
        .number("load_errors", stats.load_errors);
  }
  line = with_explanation(stats.gpu ? with_gpu(line, stats.gpu->work) : line, stats);
  return stats.load_ns.count() > 0 ? line.number("load_ns", stats.load_ns.mean()) : line;
}

std::string operator_line(Line line, std::string_view kind, const OperatorTimes& times) {
  return line.text("kind", kind)
      .text("name", *times.name)
      .text("timing", name_of(times.lower_bounds > 0 ? Timing::LowerBound : Timing::Complete))
      .number("calls", times.calls)
      .number("sum_ns", times.total_ns)
      .number("self_ns", times.self_ns)
      .number("net_self_ns", kind != "module" ? std::optional(times.net_self_ns()) : std::nullopt)
      .under(kSummaryColumns);
}

std::string summary_lines(const Summary& summary) {
  std::set<std::string> codes;
  for (const Warning& warning : summary.warnings) {
    codes.insert(warning.code);
  }
  Line common;
  common.number("final", summary.final)
      .number("start_ns", summary.start_ns)
      .number("elapsed_ns", summary.elapsed_ns)
      .number("observed_ns", summary.observed_ns)
      .number("overhead_ns", summary.overhead.cost_ns)
      .number("lost_events", summary.lost_events())
      .text("warnings", join({codes.begin(), codes.end()}, " "));
  std::string text;
  for (const auto* rows : {&summary.models, &summary.functions, &summary.other_operators}) {
    for (const Row& row : *rows) {
      const Line line = with_identity(common, row);
      text += row.placement ? "" : with_figures(line, row, summary).under(kSummaryColumns);
      const std::string kind =
          row.placement ? fmt::format("{}_operator", name_of(*row.placement)) : "operator";
      for (const OperatorStats* each : row.stats.operators.top_operators()) {
        text += operator_line(line, kind, each->times);
      }
      for (const OperatorTimes& each : row.stats.operators.module_tree()) {
        text += operator_line(line, "module", each);
      }
    }
  }
  for (const DeviceRow& row : summary.devices) {
    text += device_lines(common, row);
  }
  return text.empty() ? common.text("kind", "none").under(kSummaryColumns) : text;
}

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(bool of_calls) : of_calls_(of_calls) {}

  std::string ready(const RunInfo& /*run*/) override {
    return std::exchange(has_heading_, true) ? ""
                                             : std::string(of_calls_ ? kCallColumns : kSummaryColumns) + '\n';
  }

  std::string call(const Call& call) override {
    const SpanBegin& begin = call.begin;
    Line line;
    line.text("kind", name_of(begin.kind))
        .number("id", begin.id)
        .number("parent", begin.parent != 0 ? std::optional(begin.parent) : std::nullopt)
        .number("pid", call.process->pid)
        .number("tid", begin.tid)
        .text("name", *call.name)
        .text("node", call.node != nullptr ? *call.node : "")
        .number("start_ns", begin.time_ns)
        .number("duration_ns", call.duration_ns)
        .text("timing", name_of(call.timing))
        .number("batch", begin.batch)
        .text("input_shape", begin.input_shape ? shape_text(*begin.input_shape) : "")
        .text("outcome", name_of(call.outcome));
    if (call.model != nullptr) {
      line.text("runtime", call.model->runtime).text("model", call.model->name);
    } else if (call.runtime != nullptr) {
      line.text("runtime", *call.runtime);
    }
    return (call.times ? with_times(line, *call.times, call.blocked_ns()) : line).under(kCallColumns);
  }

  std::string summary(const Summary& summary) override {
    if (!of_calls_) {
      return summary_lines(summary);
    }
    std::string text;
    for (const Warning& warning : summary.final ? summary.warnings : std::vector<Warning>()) {
      text += Line().text("kind", "warning").text("name", warning.message).under(kCallColumns);
    }
    return text;
  }

 private:
  bool of_calls_;
  bool has_heading_ = false;
};

}  // namespace

std::unique_ptr<Format> make_csv_format(bool of_calls) {
  return std::make_unique<CsvFormat>(of_calls);
}

}  // namespace infertrace
