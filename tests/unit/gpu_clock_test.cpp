#include "capture/gpu/gpu_clock.h"

#include <gtest/gtest.h>

#include "base/clock.h"

namespace infertrace {
namespace {

TEST(GpuClock, FollowsADriftBetweenSamplesAndIgnoresNoise) {
  GpuClock clock;
  EXPECT_TRUE(clock.add_sample(100 * kSecond, kSecond));
  EXPECT_TRUE(clock.add_sample(101 * kSecond, (2 * kSecond) + 500));
  EXPECT_TRUE(clock.add_sample(103 * kSecond, (4 * kSecond) + (200 * kMicrosecond)));
  EXPECT_EQ(clock.to_monotonic(101 * kSecond), 2 * kSecond);
  EXPECT_EQ(clock.to_monotonic(102 * kSecond), (3 * kSecond) + (100 * kMicrosecond));
  EXPECT_EQ(clock.to_monotonic(104 * kSecond), (5 * kSecond) + (200 * kMicrosecond));
}

TEST(GpuClock, ReportsAStepBackAndGoesByTheNewTime) {
  GpuClock clock;
  clock.add_sample(100 * kSecond, kSecond);
  EXPECT_FALSE(clock.add_sample(50 * kSecond, 2 * kSecond));
  EXPECT_EQ(clock.to_monotonic(51 * kSecond), 3 * kSecond);
}

}  // namespace
}  // namespace infertrace
