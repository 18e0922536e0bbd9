#include "capture/gpu/gpu_clock.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxSamples = 256;
// A smaller change is the noise of reading the clocks, and would only blur the gaps between kernels.
constexpr std::int64_t kNoiseNs = 2 * kMicrosecond;
// NTP slews a clock by half as much at most.
constexpr std::int64_t kElapsedPerDrift = 1000;

}  // namespace

bool GpuClock::add_sample(std::int64_t cupti_ns, std::int64_t monotonic_ns) {
  Sample sample{cupti_ns, monotonic_ns - cupti_ns};
  bool is_smooth = true;
  if (!samples_.empty()) {
    const Sample last = samples_.back();
    const std::int64_t change_ns = std::abs(sample.offset_ns - last.offset_ns);
    is_smooth = change_ns <= kMillisecond + (std::abs(cupti_ns - last.cupti_ns) / kElapsedPerDrift);
    sample.offset_ns = change_ns <= kNoiseNs ? last.offset_ns : sample.offset_ns;
  }
  std::erase_if(samples_, [&](const Sample& each) { return each.cupti_ns >= cupti_ns; });
  if (samples_.size() >= kMaxSamples) {
    samples_.pop_front();
  }
  samples_.push_back(sample);
  return is_smooth;
}

std::int64_t GpuClock::to_monotonic(std::int64_t cupti_ns) const {
  const auto after = std::ranges::upper_bound(samples_, cupti_ns, {}, &Sample::cupti_ns);
  if (after == samples_.begin() || after == samples_.end()) {
    return cupti_ns + (after == samples_.end() ? samples_.back() : *after).offset_ns;
  }
  const Sample& before = *std::prev(after);
  const double share = static_cast<double>(cupti_ns - before.cupti_ns) /
                       static_cast<double>(after->cupti_ns - before.cupti_ns);
  return cupti_ns + before.offset_ns +
         std::llround(share * static_cast<double>(after->offset_ns - before.offset_ns));
}

}  // namespace infertrace
