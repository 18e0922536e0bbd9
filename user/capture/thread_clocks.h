// Where a thread's time went between two of its records.
#pragma once

#include <algorithm>

#include "capture/record.h"
#include "model/event.h"

namespace infertrace {

// The totals are read a moment after the time is, so each part is held to what the others leave.
inline std::optional<ThreadTimes> times_between(const it_header& entry, const it_clocks& before,
                                                const Record& exit) {
  const it_clocks& after = exit.clocks;
  if (entry.tid != exit.header.tid || before.cpu_ns == 0 || after.cpu_ns == 0) {
    return std::nullopt;
  }
  const std::int64_t duration_ns = std::max<std::int64_t>(exit.header.time_ns - entry.time_ns, 0);
  const auto change = [&](__u64 it_clocks::* total, std::int64_t most) {
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(after.*total - before.*total), 0, most);
  };
  ThreadTimes times{.on_cpu_ns = duration_ns,
                    .switches = after.switches - before.switches,
                    .major_faults = after.major_faults - before.major_faults,
                    .minor_faults = change(&it_clocks::minor_faults, UINT32_MAX)};
  if (times.switches > 0) {
    times.on_cpu_ns = change(&it_clocks::cpu_ns, duration_ns);
    times.run_queue_ns = change(&it_clocks::run_queue_ns, duration_ns - times.on_cpu_ns);
    times.throttled_ns = change(&it_clocks::throttled_ns, times.run_queue_ns);
  }
  return times;
}

}  // namespace infertrace
