#include "recording/replay_totals.h"

#include <algorithm>
#include <cmath>

namespace infertrace {
namespace {

// 146 years. It leaves room for the sum or the difference of two sums.
constexpr double kLargestTotal = 0x1p62;

double magnitude(auto... values) {
  return (std::abs(static_cast<double>(values)) + ...);
}

double largest(auto... values) {
  return std::max({magnitude(values)...});
}

}  // namespace

void ReplayTotals::add(const CallValues& call) {
  const ThreadTimes times = call.times.value_or(ThreadTimes());
  time_ns_ += largest(call.duration_ns, call.duration_ns - call.inner_ns, call.engine_ns, call.probes_ns,
                      call.circumstances.pause_ns, times.on_cpu_ns, times.run_queue_ns, times.throttled_ns);
}

void ReplayTotals::add(const GpuActivity& activity) {
  time_ns_ += largest(activity.duration_ns + activity.overhang_ns, activity.busy_ns, activity.owner_busy_ns,
                      activity.idle_ns, activity.wait_ns, activity.copy_ns);
  amount_ += largest(activity.bytes, activity.kernels);
}

void ReplayTotals::add(const Note& note) {
  if (const auto* gap = std::get_if<Gap>(&note)) {
    time_ns_ += magnitude(gap->end_ns - gap->start_ns);
  } else if (const auto* loss = std::get_if<Loss>(&note)) {
    amount_ += magnitude(loss->count);
  } else if (const auto* generation = std::get_if<Generation>(&note)) {
    time_ns_ += largest(generation->first_token_ns, generation->later_ns);
    amount_ += largest(generation->prompt_tokens, generation->later_tokens);
  } else if (const auto* overhead = std::get_if<Overhead>(&note)) {
    time_ns_ += largest(overhead->cost_ns, overhead->traced_ns);
    amount_ += magnitude(overhead->hits);
  }
}

bool ReplayTotals::add(const DecodedFrame& frame) {
  const auto add_one = [this](const auto& each) { add(each); };
  std::ranges::for_each(frame.calls, add_one);
  std::ranges::for_each(frame.gpu, add_one);
  std::ranges::for_each(frame.notes, add_one);
  return time_ns_ < kLargestTotal && amount_ < kLargestTotal;
}

}  // namespace infertrace
