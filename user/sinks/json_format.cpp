#include "sinks/format.h"
#include "sinks/json_calls.h"
#include "sinks/json_gpu.h"

namespace infertrace {
namespace {

Json callers(const Stats& stats) {
  constexpr std::size_t kShown = 10;
  Json top = Json::array();
  for (const Caller& caller : stats.top_callers(kShown)) {
    top.push_back({{"calls", caller.calls},
                   {"stack", caller.stack->frames},
                   {"stack_complete", caller.stack->complete}});
  }
  return top;
}

Json operator_times(const OperatorTimes& times) {
  return {{"name", *times.name},
          {"calls", times.calls},
          {"total_ns", times.total_ns},
          {"self_ns", times.self_ns}};
}

Json operators(const OperatorTable& table) {
  Json list = Json::array();
  for (const OperatorStats* each : table.top_operators()) {
    Json& out = list.emplace_back(operator_times(each->times));
    out.update({{"net_self_ns", each->times.net_self_ns()},
                {"worker_calls", each->times.worker_calls},
                {"lower_bounds", each->times.lower_bounds},
                {"nodes", Json::array()}});
    std::ranges::transform(each->top_nodes(), std::back_inserter(out["nodes"]), operator_times);
  }
  return list;
}

Json row_identity(const Row& row) {
  return {{"pid", or_null(row.pid)},
          {"process", or_null(row.process)},
          {"processes", row.process_count},
          {"labels", row.labels}};
}

Json model_row(const Row& row, const Summary& summary) {
  const Stats& stats = row.stats;
  Json out = row_identity(row);
  out.update({{"runtime", row.model->runtime},
              {"model", row.name},
              {"model_path", or_null(row.model->path)},
              {"model_source", name_of(row.model->source)},
              {"timing", name_of(row.timing)},
              {"inferences", stats.calls},
              {"errors", stats.errors},
              {"in_flight", stats.in_flight},
              {"warmup", stats.warmup},
              {"detail_fraction", stats.detail_fraction()},
              {"items", or_null(stats.known_items())},
              {"items_per_second", or_null(summary.per_second(stats.known_items()))},
              {"batch",
               {{"mean", or_null(stats.mean_batch())},
                {"max", stats.batched_calls > 0 ? Json(stats.largest_batch) : Json()},
                {"unknown", stats.unknown_batches()}}},
              {"input_shape", or_null(stats.latest_shape)},
              {"latency_ns", latency_json(stats.latency_ns)},
              {"loads", stats.loads},
              {"load_errors", stats.load_errors},
              {"load_ns", stats.load_ns.count() > 0 ? Json(stats.load_ns.mean()) : Json()}});
  if (stats.split_calls > 0) {
    out["split_ns"] = {{"calls", stats.split_calls}, {"engine", stats.engine_ns}, {"java", stats.java_ns}};
  }
  if (!stats.callers.empty()) {
    out["callers"] = callers(stats);
  }
  out.update(explanation_json(stats));
  out["tokens"] = tokens_json(stats.tokens);
  out["gpu"] = stats.gpu ? gpu_json(*stats.gpu) : Json();
  out["operators"] = operators(stats.operators);
  if (!stats.operators.modules.empty()) {
    std::ranges::transform(stats.operators.module_tree(), std::back_inserter(out["modules"] = Json::array()),
                           operator_times);
  }
  return out;
}

Json operator_row(const Row& row) {
  Json out = row_identity(row);
  out.update({{"runtime", row.name},
              {"placement", name_of(row.placement.value_or(Placement::Outside))},
              {"operators", operators(row.stats.operators)}});
  return out;
}

Json function_row(const Row& row) {
  Json out = row_identity(row);
  out.update({{"name", row.name},
              {"timing", name_of(row.timing)},
              {"calls", row.stats.calls},
              {"errors", row.stats.errors},
              {"in_flight", row.stats.in_flight},
              {"latency_ns", latency_json(row.stats.latency_ns)}});
  out.update(explanation_json(row.stats));
  if (!row.stats.callers.empty()) {
    out["callers"] = callers(row.stats);
  }
  return out;
}

Json losses(const Summary& summary) {
  Json by_cause = Json::object();
  for (const auto& [cause, count] : summary.lost) {
    by_cause[std::string(name_of(cause))] = count;
  }
  return {{"events", summary.lost_events()}, {"by_cause", by_cause}};
}

Json gaps(const GapTotals& totals) {
  Json latest = Json::array();
  for (const Gap& gap : totals.latest) {
    latest.push_back({{"pid", gap.pid},
                      {"reason", name_of(gap.reason)},
                      {"start_ns", gap.start_ns},
                      {"duration_ns", gap.end_ns - gap.start_ns}});
  }
  return {{"count", totals.count},
          {"total_ns", totals.total_ns},
          {"max_ns", totals.longest_ns},
          {"latest", latest}};
}

class JsonFormat final : public Format {
 public:
  std::string ready(const RunInfo& ready) override {
    return json_line("ready", {{"host", ready.host},
                               {"version", ready.version},
                               {"monotonic_ns", ready.monotonic_ns},
                               {"unix_ns", ready.unix_ns}});
  }

  std::string call(const Call& call) override {
    return R"({"schema":1,"type":"call",)" + call_members(call) + "}\n";
  }

  std::string gpu(const GpuActivity& activity) override {
    return activity.kind == GpuKind::Inference ? json_line("gpu", gpu_inference_json(activity)) : "";
  }

  std::string summary(const Summary& summary) override {
    const Json gpu = devices_json(summary.devices);
    Json models = Json::array();
    for (const Row& row : summary.models) {
      models.push_back(model_row(row, summary));
    }
    Json functions = Json::array();
    for (const Row& row : summary.functions) {
      functions.push_back(function_row(row));
    }
    Json other_operators = Json::array();
    std::ranges::transform(summary.other_operators, std::back_inserter(other_operators), operator_row);
    return json_line("summary", {{"final", summary.final},
                                 {"start_ns", summary.start_ns},
                                 {"elapsed_ns", summary.elapsed_ns},
                                 {"observed_ns", summary.observed_ns},
                                 {"models", models},
                                 {"functions", functions},
                                 {"other_operators", other_operators},
                                 {"devices", gpu["devices"]},
                                 {"cuda", gpu["cuda"]},
                                 {"overhead",
                                  {{"hits", summary.overhead.hits},
                                   {"estimated_ns", summary.overhead.cost_ns},
                                   {"fraction", or_null(summary.overhead.fraction())}}},
                                 {"lost", losses(summary)},
                                 {"gaps", gaps(summary.gaps)},
                                 {"warnings", warnings_json(summary.warnings)}});
  }
};

}  // namespace

std::unique_ptr<Format> make_json_format() {
  return std::make_unique<JsonFormat>();
}

}  // namespace infertrace
