#include "sinks/html/call_series.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace infertrace {
namespace {

constexpr std::int64_t kMostBuckets = 120;
constexpr std::int64_t kLargestExactBatch = 16;

std::pair<std::int64_t, std::int64_t> batch_range(std::int64_t batch) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(batch)));
  return batch <= kLargestExactBatch || batch == power ? std::pair(batch, batch)
                                                       : std::pair(power + 1, (2 * power) - 1);
}

}  // namespace

TimeBucket& CallSeries::bucket_at(std::int64_t time_ns) {
  const auto fits = [&] {
    const std::int64_t index = time_ns / bucket_ns_;
    return over_time_.empty() ||
           std::max(index, over_time_.rbegin()->first) - std::min(index, over_time_.begin()->first) <
               kMostBuckets;
  };
  while (!fits()) {
    for (const auto& [index, bucket] : std::exchange(over_time_, {})) {
      over_time_[index / 2].latency_ns.merge(bucket.latency_ns);
      over_time_[index / 2].errors += bucket.errors;
    }
    bucket_ns_ *= 2;
  }
  return over_time_[time_ns / bucket_ns_];
}

void CallSeries::add(const Call& call, std::int64_t origin_ns) {
  TimeBucket& bucket = bucket_at(std::max<std::int64_t>(call.begin.time_ns - origin_ns, 0));
  if (call.failed()) {
    ++bucket.errors;
    return;
  }
  bucket.latency_ns.add(call.duration_ns);
  if (call.begin.batch) {
    by_batch_[batch_range(*call.begin.batch)].add(call.duration_ns);
  }
}

}  // namespace infertrace
