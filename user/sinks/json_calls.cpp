#include "sinks/json_calls.h"

#include "analysis/tail/tail.h"

namespace infertrace {
namespace {

Json split_json(const ThreadTimes& times, std::int64_t blocked_ns) {
  return {{"on_cpu", times.on_cpu_ns}, {"run_queue", times.run_queue_ns}, {"blocked", blocked_ns}};
}

Json scheduling_json(const ThreadTimes& times) {
  return {{"throttled_ns", times.throttled_ns},
          {"context_switches", times.switches},
          {"major_faults", times.major_faults},
          {"minor_faults", times.minor_faults}};
}

Json slow_call_json(const LongCall& slow) {
  Json out = call_json(slow.call);
  if (slow.top_operator) {
    out["top_operator"] = {{"name", *slow.top_operator->name}, {"self_ns", slow.top_operator->self_ns}};
  }
  return out;
}

Json running_call_json(const LongCall& running) {
  const Call& call = running.call;
  return {{"id", call.begin.id},
          {"pid", call.process->pid},
          {"tid", call.begin.tid},
          {"start_ns", call.begin.time_ns},
          {"age_ns", call.duration_ns},
          {"batch", or_null(call.begin.batch)},
          {"input_shape", or_null(call.begin.input_shape)}};
}

Json phase_json(const PhaseStats& phase) {
  return {{"tokens", phase.tokens},
          {"calls", phase.latency_ns.count()},
          {"latency_ns", latency_json(phase.latency_ns)},
          {"tokens_per_second", or_null(phase.tokens_per_second())}};
}

}  // namespace

Json call_json(const Call& call) {
  const SpanBegin& begin = call.begin;
  Json out = {{"id", begin.id},
              {"parent", begin.parent != 0 ? Json(begin.parent) : Json()},
              {"kind", name_of(begin.kind)},
              {"pid", call.process->pid},
              {"tid", begin.tid},
              {"runtime", call.model != nullptr ? Json(call.model->runtime) : or_null(call.runtime)},
              {"model", call.model != nullptr ? Json(call.model->name) : Json()},
              {"name", *call.name},
              {"start_ns", begin.time_ns},
              {"duration_ns", call.duration_ns},
              {"timing", name_of(call.timing)},
              {"batch", or_null(begin.batch)},
              {"input_shape", or_null(begin.input_shape)},
              {"outcome", name_of(call.outcome)}};
  if (call.is_detail()) {
    out.update(
        {{"node", or_null(call.node)}, {"self_ns", call.self_ns}, {"placement", name_of(begin.placement)}});
  }
  if (call.engine_ns) {
    out["engine_ns"] = *call.engine_ns;
  }
  if (call.stack != nullptr) {
    out.update({{"stack", call.stack->frames}, {"stack_complete", call.stack->complete}});
  }
  if (call.begin.kind == SpanKind::Inference || call.begin.kind == SpanKind::Custom) {
    out["time_ns"] = call.times ? split_json(*call.times, call.blocked_ns()) : Json();
    out["scheduling"] = call.times ? scheduling_json(*call.times) : Json();
  }
  if (call.begin.kind == SpanKind::Inference) {
    out["other_inferences"] = static_cast<double>(call.circumstances.others_tenths) / 10;
  }
  if (call.circumstances.pause_ns > 0) {
    out["jvm_pause_ns"] = call.circumstances.pause_ns;
  }
  if (call.tokens.prefill + call.tokens.decode > 0) {
    out["tokens"] = {{"prefill", call.tokens.prefill}, {"decode", call.tokens.decode}};
  }
  return out;
}

Json explanation_json(const Stats& stats) {
  using enum Sum;
  const Sums<std::int64_t> total = stats.bands.total();
  const Tail tail = explain_tail(stats.bands);
  Json out = {{"time_ns", Json()},
              {"scheduling", Json()},
              {"tail",
               {{"cause", tail.cause ? Json(name_of(*tail.cause)) : Json()},
                {"text", tail.text},
                {"calls", tail.calls},
                {"extra_ns", tail.calls > 0 ? Json(tail.extra_ns) : Json()}}},
              {"slowest", Json::array()},
              {"running", Json::array()}};
  if (total[TimedCalls] > 0) {
    const ThreadTimes times = total.thread_times();
    out["time_ns"] = split_json(times, total[Blocked]);
    out["scheduling"] = scheduling_json(times);
    out["scheduling"]["calls"] = total[TimedCalls];
  }
  std::ranges::transform(stats.slowest.all(), std::back_inserter(out["slowest"]), slow_call_json);
  std::ranges::transform(stats.oldest.all(), std::back_inserter(out["running"]), running_call_json);
  return out;
}

Json tokens_json(const TokenStats& tokens) {
  if (tokens.empty()) {
    return {};
  }
  return {{"prefill", phase_json(tokens.prefill)},
          {"decode", phase_json(tokens.decode)},
          {"unknown", tokens.unknown_tokens},
          {"sequences", tokens.sequences},
          {"time_to_first_token_ns", latency_json(tokens.prefill.sequence_ns)},
          {"time_per_output_token_ns", latency_json(tokens.decode.sequence_ns)}};
}

}  // namespace infertrace
