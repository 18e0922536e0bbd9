// Decides which processes a system-wide trace follows, and when each is worth probes of its own.
#pragma once

#include "capture/call_router.h"
#include "capture/fleet/process_finder.h"
#include "capture/fleet/python_trials.h"

namespace infertrace {

struct FleetParts {
  BpfTracer& tracer;
  Linker& linker;
  SiteTable& sites;
  Planner& planner;
  Attacher& attacher;
  ProcessTracker& tracker;
  CallRouter& router;
  EventSink& sink;
};

class Fleet {
 public:
  // With a cgroup no probe is shared, since processes outside it would pay for that.
  static Result<std::unique_ptr<Fleet>> create(FleetParts parts, const std::optional<Cgroup>& cgroup);
  Fleet(FleetParts parts, MappingWatch watch, const std::optional<Cgroup>& cgroup);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet() { resolve_layers_with({}); }

  // Follows the processes that have a runtime now.
  void start(const std::function<bool()>& interrupted);
  // Sees each record after the tracker has, and before the router does. Returns false for one that is only
  // its own.
  bool handle(const it_header& record);
  // Follows what has been found since. Returns true if there is more to look at.
  bool advance(bool is_behind);
  void rescan() { finder_.suspect_all(std::nullopt); }
  void pause();
  void resume();

  // Readable when the ring is, or something was mapped.
  int wake_fd() const { return wake_.get(); }
  void add_to(SourceHealth& health) const;

 private:
  void follow(pid_t pid, std::optional<std::int64_t> changed_ns);
  void drop(pid_t pid);
  void take(const Examined& examined);
  void note_call(pid_t pid);
  void sweep();
  FileId resolve_layer(const std::string& path, const FileId& seen);

  FleetParts parts_;
  SharedProbes shared_;
  ProcessFinder finder_;
  PythonTrials trials_;
  Fd wake_;
  std::map<FileId, FileId> layers_;
  std::set<pid_t> callers_;  // of those that are idle or on trial, the ones that have had a record lately
  std::set<pid_t> dead_;     // at the last sweep
  std::int64_t reviewed_ns_ = 0;
  std::int64_t swept_ns_ = 0;
  bool paused_ = false;
};

}  // namespace infertrace
