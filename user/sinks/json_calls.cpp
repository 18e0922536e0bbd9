#include "sinks/json_calls.h"

#include <fmt/compile.h>

#include "analysis/tail/tail.h"
#include "base/text.h"

namespace infertrace {
namespace {

std::string quoted(const std::string* text) {
  if (text == nullptr) {
    return "null";
  }
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  return std::ranges::all_of(*text, is_plain) ? '"' + *text + '"' : json_text(*text);
}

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
  Json out = Json::parse('{' + call_members(slow.call) + '}');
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

std::string call_members(const Call& call) {
  const SpanBegin& begin = call.begin;
  const std::string* runtime = call.model != nullptr ? &call.model->runtime : call.runtime;
  std::string text;
  const auto out = std::back_inserter(text);
  fmt::format_to(
      out,
      FMT_COMPILE(
          R"("id":{},"parent":{},"kind":"{}","pid":{},"tid":{},"runtime":{},"model":{},"name":{},)"
          R"("start_ns":{},"duration_ns":{},"timing":"{}","batch":{},"input_shape":{},"outcome":"{}")"),
      begin.id, begin.parent != 0 ? std::to_string(begin.parent) : "null", name_of(begin.kind),
      call.process->pid, begin.tid, quoted(runtime),
      quoted(call.model != nullptr ? &call.model->name : nullptr), quoted(call.name), begin.time_ns,
      call.duration_ns, name_of(call.timing), begin.batch ? std::to_string(*begin.batch) : "null",
      begin.input_shape ? shape_text(*begin.input_shape) : "null", name_of(call.outcome));
  if (call.is_detail()) {
    fmt::format_to(out, R"(,"node":{},"self_ns":{},"placement":"{}")", quoted(call.node), call.self_ns,
                   name_of(begin.placement));
  }
  if (call.engine_ns) {
    fmt::format_to(out, R"(,"engine_ns":{})", *call.engine_ns);
  }
  if (call.stack != nullptr) {
    fmt::format_to(out, R"(,"stack":{},"stack_complete":{})", json_text(call.stack->frames),
                   call.stack->complete);
  }
  if (const auto& times = call.times) {
    fmt::format_to(
        out,
        FMT_COMPILE(
            R"(,"time_ns":{{"on_cpu":{},"run_queue":{},"blocked":{}}},)"
            R"("scheduling":{{"throttled_ns":{},"context_switches":{},"major_faults":{},"minor_faults":{}}})"),
        times->on_cpu_ns, times->run_queue_ns, call.blocked_ns(), times->throttled_ns, times->switches,
        times->major_faults, times->minor_faults);
  } else if (begin.kind == SpanKind::Inference || begin.kind == SpanKind::Custom) {
    text += R"(,"time_ns":null,"scheduling":null)";
  }
  if (begin.kind == SpanKind::Inference) {
    fmt::format_to(out, R"(,"other_inferences":{}.{})", call.circumstances.others_tenths / 10,
                   call.circumstances.others_tenths % 10);
  }
  if (call.circumstances.pause_ns > 0) {
    fmt::format_to(out, R"(,"jvm_pause_ns":{})", call.circumstances.pause_ns);
  }
  if (call.tokens.prefill + call.tokens.decode > 0) {
    fmt::format_to(out, R"(,"tokens":{{"prefill":{},"decode":{}}})", call.tokens.prefill, call.tokens.decode);
  }
  return text;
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
