// What the charts of one model need, in memory that does not grow with its calls.
#pragma once

#include <map>
#include <vector>

#include "analysis/call.h"
#include "analysis/histogram.h"

namespace infertrace {

struct TimeBucket {
  Histogram latency_ns;
  std::uint64_t errors = 0;
};

class CallSeries {
 public:
  // `origin_ns` is the same for all calls.
  void add(const Call& call, std::int64_t origin_ns);

  std::int64_t bucket_ns() const { return bucket_ns_; }
  // By their number of widths from the origin.
  const std::map<std::int64_t, TimeBucket>& over_time() const { return over_time_; }
  // By the smallest and largest size. Past 16 a power of two has one, and the sizes between two share one.
  const std::map<std::pair<std::int64_t, std::int64_t>, Histogram>& by_batch() const { return by_batch_; }

 private:
  TimeBucket& bucket_at(std::int64_t time_ns);

  std::int64_t bucket_ns_ = 1000;
  std::map<std::int64_t, TimeBucket> over_time_;
  std::map<std::pair<std::int64_t, std::int64_t>, Histogram> by_batch_;
};

}  // namespace infertrace
