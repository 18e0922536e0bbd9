// Durations counted twice: under round bounds for Prometheus, and in an exponential histogram for OTLP.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace infertrace {

class DurationBuckets {
 public:
  // 1, 1.5, 2, 3, 5 and 7 in each decade from 10 microseconds, and last 1,000 seconds.
  static constexpr std::size_t kBounds = 49;
  static const std::array<std::int64_t, kBounds>& bounds_ns();

  void add(std::int64_t duration_ns);

  std::uint64_t count() const { return count_; }
  double sum_s() const { return sum_s_; }
  double min_s() const { return min_s_; }
  double max_s() const { return max_s_; }
  // Each counts those above the bound before it. The rest are above the last.
  const std::array<std::uint64_t, kBounds>& bounded() const { return bounded_; }

  // Bucket `offset() + n` holds the seconds in (b^(offset + n), b^(offset + n + 1)], where b = 2^(2^-scale).
  int scale() const { return scale_; }
  int offset() const { return offset_; }
  const std::vector<std::uint64_t>& exponential() const { return exponential_; }

 private:
  void add_exponential(double seconds);
  void halve_resolution();

  std::uint64_t count_ = 0;
  double sum_s_ = 0;
  double min_s_ = 0;
  double max_s_ = 0;
  std::array<std::uint64_t, kBounds> bounded_{};
  int scale_ = 5;  // buckets about 2% wide, until they are too many
  int offset_ = 0;
  std::vector<std::uint64_t> exponential_;
};

}  // namespace infertrace
