// Models that are Python objects are seen by a probe on every call of any object. A process that was merely
// found with such a runtime may have no model, and must not pay for that.
//
// So the probe is on trial: it is taken out after a number of calls none of which was a model's, and put back
// once the runtime shows a sign of work. After a few trials each waits for a pause first.
#pragma once

#include <map>

#include "capture/process_tracker.h"

namespace infertrace {

class PythonTrials {
 public:
  PythonTrials(BpfTracer& tracer, ProcessTracker& tracker, EventSink& sink)
      : tracer_(tracer), tracker_(tracker), sink_(sink) {}

  // For a process that was just found or forked.
  void begin(pid_t pid);
  void end(pid_t pid) { trials_.erase(pid); }
  void sign_seen(const it_header& record);
  void calls_spent(const it_header& record);
  // The process has a model, and keeps the probe.
  void pass(pid_t pid);
  // Ends the pauses that are over. Follows each settle() of the tracker.
  void advance(std::int64_t now_ns);

 private:
  struct Trial {
    unsigned failures = 0;
    std::optional<std::int64_t> rests_until_ns;
    std::optional<std::int64_t> blind_from_ns;  // models may have run unseen from then...
    std::optional<std::int64_t> blind_to_ns;    // ...until then
  };

  void watch(pid_t pid, PythonWatch what);

  BpfTracer& tracer_;
  ProcessTracker& tracker_;
  EventSink& sink_;
  std::map<pid_t, Trial> trials_;
};

}  // namespace infertrace
