#include "analysis/histogram.h"

#include <algorithm>
#include <bit>

namespace infertrace {
namespace {

// Each power of two is cut into 64 equal buckets, and values below 128 have one each.
constexpr unsigned kPrecisionBits = 6;
constexpr std::uint64_t kPerOctave = 1U << kPrecisionBits;

std::size_t index_of(std::uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value >> (kPrecisionBits + 1)));
  return (shift * kPerOctave) + (value >> shift);
}

std::int64_t middle_of(std::size_t index) {
  const std::size_t shift = std::max<std::size_t>(index / kPerOctave, 1) - 1;
  const std::uint64_t lowest = (index - (shift * kPerOctave)) << shift;
  return static_cast<std::int64_t>(lowest + ((1ULL << shift) / 2));
}

}  // namespace

std::uint64_t& Histogram::bucket(std::size_t index) {
  if (buckets_.empty()) {
    first_index_ = index;
  } else if (index < first_index_) {
    buckets_.insert(buckets_.begin(), first_index_ - index, 0);
    first_index_ = index;
  }
  buckets_.resize(std::max(buckets_.size(), index - first_index_ + 1));
  return buckets_[index - first_index_];
}

void Histogram::add(std::int64_t value) {
  value = std::max<std::int64_t>(value, 0);
  ++bucket(index_of(value));
  ++count_;
  sum_ += value;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
}

void Histogram::merge(const Histogram& other) {
  for (std::size_t at = 0; at < other.buckets_.size(); ++at) {
    bucket(other.first_index_ + at) += other.buckets_[at];
  }
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

void Histogram::for_each(const std::function<void(std::int64_t, std::uint64_t)>& visit) const {
  for (std::size_t at = 0; at < buckets_.size(); ++at) {
    if (buckets_[at] > 0) {
      visit(std::clamp(middle_of(first_index_ + at), min_, max_), buckets_[at]);
    }
  }
}

std::int64_t Histogram::mean() const {
  const auto count = static_cast<std::int64_t>(count_);
  return (sum_ + (count / 2)) / count;
}

std::int64_t Histogram::percentile(unsigned percent) const {
  const std::uint64_t rank = ((count_ * percent) + 99) / 100;
  std::uint64_t seen = 0;
  for (std::size_t at = 0; at < buckets_.size() && rank < count_; ++at) {
    seen += buckets_[at];
    if (seen >= rank) {
      return std::clamp(middle_of(first_index_ + at), min_, max_);
    }
  }
  return max_;
}

}  // namespace infertrace
