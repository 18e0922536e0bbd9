// Maps CUPTI's clock onto the tracer's, linearly between samples of both.
#pragma once

#include <cstdint>
#include <deque>

namespace infertrace {

class GpuClock {
 public:
  // Returns false if one of the clocks has jumped since the last sample.
  bool add_sample(std::int64_t cupti_ns, std::int64_t monotonic_ns);
  // Needs a sample.
  std::int64_t to_monotonic(std::int64_t cupti_ns) const;

 private:
  struct Sample {
    std::int64_t cupti_ns = 0;
    std::int64_t offset_ns = 0;
  };

  std::deque<Sample> samples_;  // in CUPTI's order
};

}  // namespace infertrace
