// The histogram against a sorted list, and the unions of intervals against a set of instants.
#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/gpu/inference_history.h"
#include "analysis/histogram.h"
#include "analysis/interval_set.h"
#include "tests/unit/support/property.h"

namespace infertrace {
namespace {

// Of every magnitude up to 13 days, and often beside a power of two, where buckets change their width.
std::vector<std::int64_t> some_durations() {
  const auto magnitude = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 50));
  const auto duration = rc::gen::mapcat(magnitude, [](int bits) {
    const std::int64_t power = 1LL << bits;
    return rc::gen::oneOf(rc::gen::resize(rc::kNominalSize, rc::gen::inRange(power - 1, 2 * power)),
                          rc::gen::element(power - 1, power, power + 1));
  });
  return *rc::gen::nonEmpty(rc::gen::container<std::vector<std::int64_t>>(duration));
}

Histogram histogram_with(const std::vector<std::int64_t>& values) {
  Histogram histogram;
  std::ranges::for_each(values, [&](std::int64_t value) { histogram.add(value); });
  return histogram;
}

std::vector<std::int64_t> all_figures(const Histogram& histogram) {
  std::vector<std::int64_t> figures = {histogram.sum(), histogram.min(), histogram.max()};
  histogram.for_each(
      [&](std::int64_t middle, std::uint64_t count) { figures.insert(figures.end(), count, middle); });
  return figures;
}

TEST(HistogramProperty, FiguresAreExactAndPercentilesWithinTheirBound) {
  EXPECT_TRUE(always_holds([] {
    std::vector<std::int64_t> values = some_durations();
    const Histogram histogram = histogram_with(values);
    std::ranges::sort(values);
    RC_ASSERT(histogram.count() == values.size());
    RC_ASSERT(histogram.sum() == std::reduce(values.begin(), values.end()));
    RC_ASSERT(histogram.min() == values.front());
    RC_ASSERT(histogram.max() == values.back());
    std::size_t rank = 1;
    for (unsigned percent = 1; percent <= 100; ++percent) {
      while (rank * 100 < values.size() * percent) {
        ++rank;
      }
      const std::int64_t exact = values[rank - 1];
      RC_ASSERT(std::abs(histogram.percentile(percent) - exact) * 1000 <= exact * 8);
    }
  }));
}

TEST(HistogramProperty, MergingIsTheSameAsAddingEveryValue) {
  EXPECT_TRUE(always_holds([] {
    const std::vector<std::int64_t> values = some_durations();
    const auto middle = values.begin() + *rc::gen::inRange<std::ptrdiff_t>(0, std::ssize(values) + 1);
    Histogram merged = histogram_with({values.begin(), middle});
    merged.merge(histogram_with({middle, values.end()}));
    RC_ASSERT(merged.count() == values.size());
    RC_ASSERT(all_figures(merged) == all_figures(histogram_with(values)));
  }));
}

using StartAndLength = std::pair<int, int>;

// So close together that many overlap, touch or are empty.
std::vector<StartAndLength> some_intervals() {
  return *rc::gen::container<std::vector<StartAndLength>>(
      rc::gen::pair(rc::gen::inRange(0, 400), rc::gen::inRange(0, 20)));
}

// Returns how many are new.
std::int64_t add_instants(std::set<int>& instants, int start, int length) {
  std::int64_t added = 0;
  for (int instant = start; instant < start + length; ++instant) {
    added += instants.insert(instant).second ? 1 : 0;
  }
  return added;
}

TEST(IntervalProperty, AUnionInAnyOrderCountsEachInstantOnce) {
  EXPECT_TRUE(always_holds([] {
    IntervalSet intervals;
    std::set<int> instants;
    int earliest = INT32_MAX;
    for (const auto& [start, length] : some_intervals()) {
      intervals.add(start, start + length);
      add_instants(instants, start, length);
      earliest = std::min(earliest, start);
      RC_ASSERT(intervals.length_ns() == std::ssize(instants));
      RC_ASSERT(intervals.start_ns() == earliest);
    }
  }));
}

TEST(IntervalProperty, AUnionInOrderCreditsEachIntervalWithWhatItAdds) {
  EXPECT_TRUE(always_holds([] {
    std::vector<StartAndLength> intervals = some_intervals();
    std::ranges::stable_sort(intervals, {}, &StartAndLength::first);
    Coverage coverage;
    std::set<int> instants;
    for (const auto& [start, length] : intervals) {
      const std::int64_t added = coverage.add(start, start + length);
      const std::int64_t expected = add_instants(instants, start, length);
      RC_ASSERT(added == expected);
    }
  }));
}

}  // namespace
}  // namespace infertrace
