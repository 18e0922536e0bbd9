// Durations in bounded memory. Count, sum, minimum and maximum are exact; percentiles are within 0.8%.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace infertrace {

class Histogram {
 public:
  void add(std::int64_t value);
  void merge(const Histogram& other);

  std::uint64_t count() const { return count_; }
  std::int64_t sum() const { return sum_; }

  // Calls `visit` with the middle and the count of each bucket that holds a value.
  void for_each(const std::function<void(std::int64_t, std::uint64_t)>& visit) const;

  // These need at least one value.
  std::int64_t min() const { return min_; }
  std::int64_t max() const { return max_; }
  std::int64_t mean() const;
  std::int64_t percentile(unsigned percent) const;  // nearest rank

 private:
  std::uint64_t& bucket(std::size_t index);

  std::uint64_t count_ = 0;
  std::int64_t sum_ = 0;
  std::int64_t min_ = INT64_MAX;
  std::int64_t max_ = 0;
  // Only the span of buckets that values have reached.
  std::size_t first_index_ = 0;
  std::vector<std::uint64_t> buckets_;
};

}  // namespace infertrace
