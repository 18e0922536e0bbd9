// The probes of one process, and what decides which it should have.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>

#include "capture/gpu/gpu_route.h"
#include "capture/jvm/java_agents.h"
#include "capture/linker.h"

namespace infertrace {

struct Cover;

// What is probed in a Python process that has loaded a runtime whose models are Python objects.
enum class PythonWatch : std::uint8_t { Calls, Signs, Nothing };

// What a forked child takes over from its parent.
struct Interest {
  bool python_methods = false;  // it calls models in a way that only the costlier probe sees
  bool is_idle = false;         // it was found, and has yet to call a runtime
  bool on_trial = false;        // it was found, and has yet to call a model from Python
  PythonWatch python = PythonWatch::Calls;
};

using ProbesByFile = std::map<FileId, FileProbes>;

struct Attachment {
  ProbesByFile probes;
  ProbesByFile operator_probes;                             // those that come and go with --budget
  ProbesByFile trial_probes;                                // those that come and go with `interest.python`
  PythonWatch trial_watch = PythonWatch::Nothing;           // what they are for
  std::map<FileId, std::shared_ptr<const Cover>> covers;    // the probes that it shares with all processes
  std::map<FileId, std::shared_ptr<const FilePlan>> plans;  // of the files mapped since the last exec
  std::set<std::uint64_t> closing_inodes;                   // of files whose links may not be gone yet
  pid_t thread = 0;                                         // the one that the links depend on
  std::optional<ResidentAgent> java_agent;
  GpuRoute gpu;
  Interest interest;
  bool serves_user = false;     // it has more than helpers
  bool has_own_probes = false;  // some of those are not shared, so a child of its starts without them

  std::array<ProbesByFile*, 3> all_probes() { return {&probes, &operator_probes, &trial_probes}; }
};

}  // namespace infertrace
