// Raises the tracer's priority while it is falling behind. Among hundreds of busy processes its fair share of
// the CPUs is less than their records need.
#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace infertrace {

class Urgency {
 public:
  // `lag_ns` is how long a record has waited in the ring. A tracer that was started with a low priority keeps
  // it.
  void note_lag(std::int64_t lag_ns, std::int64_t now_ns) {
    constexpr std::int64_t kTooLongNs = 200 * kMillisecond;
    constexpr std::int64_t kKeepNs = 2 * kSecond;
    constexpr int kHighest = -20;
    if (lag_ns > kTooLongNs && usual_ <= 0) {
      if (!until_ns_) {
        ::setpriority(PRIO_PROCESS, 0, kHighest);
      }
      until_ns_ = now_ns + kKeepNs;
    } else if (until_ns_ && now_ns > *until_ns_) {
      ::setpriority(PRIO_PROCESS, 0, usual_);
      until_ns_.reset();
    }
  }

 private:
  int usual_ = ::getpriority(PRIO_PROCESS, 0);
  std::optional<std::int64_t> until_ns_;
};

}  // namespace infertrace
