// Says why the slowest calls were slower than the median ones, where the evidence singles out a cause.
#pragma once

#include "analysis/tail/call_bands.h"

namespace infertrace {

enum class TailCause : std::uint8_t {
  CpuContention,
  CgroupThrottling,
  PageFaults,
  Blocking,
  LargerInput,
  Warmup,
  Overlap,
  Operator,
  Gpu,
  JvmPause
};

// The spelling that scripts depend on.
std::string_view name_of(TailCause cause);

struct Tail {
  std::optional<TailCause> cause;
  std::string text;
  bool is_marked = false;  // they are slower by enough to ask why
  std::uint64_t calls = 0;
  std::int64_t extra_ns = 0;  // of a mean one
};

Tail explain_tail(const CallBands& bands);

}  // namespace infertrace
