#include "analysis/summary.h"

#include <algorithm>

#include "base/clock.h"

namespace infertrace {

void Stats::add(const GpuActivity& activity) {
  (gpu ? *gpu : gpu.emplace()).add(activity);
  if (activity.kind == GpuKind::Inference && !activity.failed) {
    bands.add(activity);
  }
}

void Stats::add_running(Call call, std::int64_t now_ns) {
  ++in_flight;
  call.duration_ns = std::max<std::int64_t>(now_ns - call.begin.time_ns, 0);
  oldest.add({std::move(call)});
}

void Stats::add(const Call& call, const OperatorTable* inner) {
  if (inner != nullptr) {
    operators.merge(*inner);
  }
  if (call.is_detail()) {
    call.add_to(operators);
    return;
  }
  const bool failed = call.failed();
  unknown_outcomes += call.outcome == Outcome::Unknown ? 1 : 0;
  if (call.begin.kind == SpanKind::Load) {
    ++loads;
    load_errors += failed ? 1 : 0;
    if (!failed && call.timing == Timing::Complete) {
      load_ns.add(call.duration_ns);
    }
    return;
  }
  ++calls;
  thinned += call.is_thinned ? 1 : 0;
  if (call.stack != nullptr) {
    ++callers.try_emplace(call.stack->id, call.stack).first->second.calls;
  }
  if (failed) {
    ++errors;
    return;
  }
  latency_ns.add(call.duration_ns);
  bands.add(call, inner);
  tokens.add(call);
  if (slowest.would_take(call)) {
    const bool has_operators = inner != nullptr && !inner->operators.empty();
    slowest.add({call, has_operators ? std::optional(inner->top_operators().front()->times) : std::nullopt});
  }
  if (call.engine_ns) {
    ++split_calls;
    engine_ns += *call.engine_ns;
    java_ns += call.duration_ns - *call.engine_ns;
  }
  if (call.begin.batch) {
    ++batched_calls;
    items += *call.begin.batch;
    largest_batch = std::max(largest_batch, *call.begin.batch);
  }
  if (call.begin.input_shape) {
    latest_shape = call.begin.input_shape;
    latest_shape_ns = call.begin.time_ns;
  }
}

void Stats::merge(const Stats& other) {
  calls += other.calls;
  errors += other.errors;
  thinned += other.thinned;
  unknown_outcomes += other.unknown_outcomes;
  in_flight += other.in_flight;
  warmup += other.warmup;
  latency_ns.merge(other.latency_ns);
  bands.merge(other.bands);
  slowest.merge(other.slowest);
  oldest.merge(other.oldest);
  tokens.merge(other.tokens);
  batched_calls += other.batched_calls;
  items += other.items;
  largest_batch = std::max(largest_batch, other.largest_batch);
  if (other.latest_shape && other.latest_shape_ns >= latest_shape_ns) {
    latest_shape = other.latest_shape;
    latest_shape_ns = other.latest_shape_ns;
  }
  for (const auto& [id, caller] : other.callers) {
    callers.try_emplace(id, caller.stack).first->second.calls += caller.calls;
  }
  operators.merge(other.operators);
  if (other.gpu) {
    (gpu ? *gpu : gpu.emplace()).merge(*other.gpu);
  }
  split_calls += other.split_calls;
  engine_ns += other.engine_ns;
  java_ns += other.java_ns;
  loads += other.loads;
  load_errors += other.load_errors;
  load_ns.merge(other.load_ns);
}

std::vector<Caller> Stats::top_callers(std::size_t count) const {
  std::vector<Caller> top;
  std::ranges::transform(callers, std::back_inserter(top), [](const auto& entry) { return entry.second; });
  std::ranges::sort(top, [](const Caller& left, const Caller& right) {
    return std::tie(right.calls, left.stack->frames, left.stack->complete) <
           std::tie(left.calls, right.stack->frames, right.stack->complete);
  });
  top.resize(std::min(top.size(), count));
  return top;
}

std::optional<double> Stats::mean_batch() const {
  if (batched_calls == 0) {
    return std::nullopt;
  }
  return static_cast<double>(items) / static_cast<double>(batched_calls);
}

std::optional<std::int64_t> Stats::known_items() const {
  return unknown_batches() == 0 ? std::optional(items) : std::nullopt;
}

void GapTotals::add(const Gap& gap) {
  constexpr std::size_t kListed = 20;
  const std::int64_t length_ns = gap.end_ns - gap.start_ns;
  ++count;
  total_ns += length_ns;
  longest_ns = std::max(longest_ns, length_ns);
  if (latest.size() == kListed) {
    latest.erase(latest.begin());
  }
  latest.push_back(gap);
}

std::uint64_t Summary::lost_events() const {
  std::uint64_t total = 0;
  for (const auto& [cause, count] : lost) {
    total += count;
  }
  return total;
}

std::optional<std::string> Summary::shortfall() const {
  if (std::ranges::any_of(lost, [](const auto& each) {
        return each.first != LossCause::SlowOutput && each.first < LossCause::GpuRingFull;
      })) {
    return "events were lost";
  }
  if (has_warning("recording_damaged") || has_warning("recording_cut") || has_warning("recording_partial")) {
    return "a part of a recording is missing; --from and --to choose a part that is there";
  }
  return has_warning("filter_unmatched") ? std::optional("a filter matched no model") : std::nullopt;
}

bool Summary::has_warning(std::string_view code) const {
  return std::ranges::find(warnings, code, &Warning::code) != warnings.end();
}

std::optional<double> Summary::per_second(std::optional<std::int64_t> count) const {
  if (!count || observed_ns <= 0) {
    return std::nullopt;
  }
  return static_cast<double>(*count) * kSecond / static_cast<double>(observed_ns);
}

}  // namespace infertrace
