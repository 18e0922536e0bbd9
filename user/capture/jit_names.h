// Keeps one process's perf map up to date. A JVM writes one on request; Node and CPython append to theirs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/clock.h"
#include "model/source.h"
#include "symbols/perf_map.h"

namespace infertrace {

// When something was last read from a target. Reading it again may take a twentieth of the time at most.
class Snapshot {
 public:
  bool covers(std::int64_t time_ns) const { return taken_ns_ >= time_ns; }

  template <typename Take>
  void retake_if_due(std::int64_t needed_ns, Take take) {
    constexpr std::int64_t kRestFactor = 20;
    const std::int64_t start_ns = monotonic_ns();
    if (covers(needed_ns) || start_ns < next_ns_) {
      return;
    }
    take();
    taken_ns_ = start_ns;
    next_ns_ = start_ns + (kRestFactor * (monotonic_ns() - start_ns));
  }

 private:
  std::int64_t taken_ns_ = 0;
  std::int64_t next_ns_ = 0;
};

class JitNames {
 public:
  JitNames(pid_t pid, EventSink& sink) : pid_(pid), sink_(sink) {}

  // For code that ran at `seen_ns`. Gives "[unknown]", and a warning, if no map lists it.
  std::string name_at(std::uint64_t address, std::int64_t seen_ns, bool is_jvm);
  bool covers(std::int64_t time_ns) const { return snapshot_.covers(time_ns); }
  bool jvm_keeps_frame_pointers() const { return keeps_frame_pointers_.value_or(false); }

 private:
  Result<> ask_jvm();
  Result<> load();

  pid_t pid_;
  EventSink& sink_;
  PerfMap map_;
  Snapshot snapshot_;
  std::string problem_;  // why the map may lack names
  std::optional<bool> keeps_frame_pointers_;
};

}  // namespace infertrace
