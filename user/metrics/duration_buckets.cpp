#include "metrics/duration_buckets.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace infertrace {
namespace {

// What OpenTelemetry's own libraries keep to, and so what every backend takes.
constexpr int kMaxBuckets = 160;

}  // namespace

const std::array<std::int64_t, DurationBuckets::kBounds>& DurationBuckets::bounds_ns() {
  static const auto kValues = [] {
    constexpr std::array<std::int64_t, 6> kTenths = {10, 15, 20, 30, 50, 70};
    std::array<std::int64_t, kBounds> values{};
    std::int64_t tenth_ns = kMicrosecond;
    for (std::size_t index = 0; index < kBounds; ++index) {
      tenth_ns *= index > 0 && index % kTenths.size() == 0 ? 10 : 1;
      values.at(index) = kTenths.at(index % kTenths.size()) * tenth_ns;
    }
    return values;
  }();
  return kValues;
}

void DurationBuckets::add(std::int64_t duration_ns) {
  const double seconds = static_cast<double>(std::max<std::int64_t>(duration_ns, 1)) / kSecond;
  min_s_ = count_ == 0 ? seconds : std::min(min_s_, seconds);
  max_s_ = std::max(max_s_, seconds);
  sum_s_ += seconds;
  ++count_;
  const std::size_t index = std::ranges::lower_bound(bounds_ns(), duration_ns) - bounds_ns().begin();
  if (index < kBounds) {
    ++bounded_.at(index);
  }
  add_exponential(seconds);
}

void DurationBuckets::add_exponential(double seconds) {
  int index = static_cast<int>(std::ceil(std::ldexp(std::log2(seconds), scale_))) - 1;
  offset_ = exponential_.empty() ? index : offset_;
  while (std::max(index + 1, offset_ + static_cast<int>(exponential_.size())) - std::min(index, offset_) >
         kMaxBuckets) {
    halve_resolution();
    index >>= 1;
  }
  if (index < offset_) {
    exponential_.insert(exponential_.begin(), offset_ - index, 0);
    offset_ = index;
  }
  exponential_.resize(std::max<std::size_t>(exponential_.size(), index - offset_ + 1));
  ++exponential_[index - offset_];
}

void DurationBuckets::halve_resolution() {
  std::vector<std::uint64_t> merged;
  for (int index = offset_; const std::uint64_t count : exponential_) {
    merged.resize((index++ >> 1) - (offset_ >> 1) + 1);
    merged.back() += count;
  }
  exponential_ = std::move(merged);
  offset_ >>= 1;
  --scale_;
}

}  // namespace infertrace
