// Times are CLOCK_MONOTONIC nanoseconds unless their name says otherwise.
#pragma once

#include <cstdint>
#include <ctime>

namespace infertrace {

constexpr std::int64_t kMicrosecond = 1'000;
constexpr std::int64_t kMillisecond = 1'000'000;
constexpr std::int64_t kSecond = 1'000'000'000;

inline std::int64_t clock_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return (now.tv_sec * kSecond) + now.tv_nsec;
}

inline std::int64_t monotonic_ns() {
  return clock_ns(CLOCK_MONOTONIC);
}

inline std::int64_t unix_ns() {
  return clock_ns(CLOCK_REALTIME);
}

}  // namespace infertrace
