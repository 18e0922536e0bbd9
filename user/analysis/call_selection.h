// Which calls are listed one by one.
#pragma once

#include <cstdint>

namespace infertrace {

struct CallSelection {
  bool enabled = false;
  std::int64_t min_latency_ns = 0;
  std::uint64_t one_in = 1;

  // Every Nth call could fall in step with a pattern of the target's. Calls of one `lot` share their fate.
  bool takes(std::uint64_t run_id, std::uint64_t lot, std::int64_t duration_ns) const {
    return enabled && duration_ns >= min_latency_ns && scramble(scramble(lot) + run_id) % one_in == 0;
  }

  // SplitMix64's finaliser.
  static std::uint64_t scramble(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }
};

}  // namespace infertrace
