// Decides whether a process's GPU work is seen through the CUPTI agent, or by probing its driver.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "model/source.h"
#include "symbols/plan.h"

namespace infertrace {

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

Result<std::string> find_gpu_agent();
bool names_gpu_agent(pid_t pid);
// The path that the driver of `pid` will load the agent from, if it does. It ignores a missing file silently.
Result<std::string> check_injection(pid_t pid);

// It lasts until the process execs.
struct GpuRoute {
  GpuAgentCopy agent = GpuAgentCopy::None;
  bool has_driver = false;
  bool agent_failed = false;
  bool probes_driver = false;
};

class GpuRoutes {
 public:
  explicit GpuRoutes(EventSink& sink) : sink_(sink) {}

  // Sets `route.probes_driver`. `thread` is a live one.
  void choose(pid_t pid, pid_t thread, GpuRoute& route);
  // Says why there are no figures, if no process gave any.
  void finish();

 private:
  EventSink& sink_;
  bool saw_driver_ = false;
  bool found_a_way_ = false;
};

}  // namespace infertrace
