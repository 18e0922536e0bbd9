// Sends each record to the pairing state of its process, which it makes at need and ends with the process.
#pragma once

#include <memory>
#include <unordered_map>

#include "capture/jvm/java_spans.h"
#include "capture/site_table.h"
#include "capture/spans/span_builder.h"

namespace infertrace {

class CallRouter {
 public:
  CallRouter(const SiteTable& sites, JavaRules& java_rules, PythonSupport python, GpuSupport gpu,
             EventSink& sink, StalenessCheck is_stale, const HitCosts& hit_costs)
      : sites_(sites),
        hit_costs_(hit_costs),
        java_rules_(java_rules),
        python_(python),
        gpu_(std::move(gpu)),
        sink_(sink),
        definitions_(sink),
        is_stale_(std::move(is_stale)) {}

  void handle(const Record& record);
  void handle(const GpuBatch& batch) { process(static_cast<pid_t>(batch.sender.pid)).gpu.handle(batch); }
  AgentPhase agent_phase(pid_t pid) const;
  void finish_gpu();
  // Notes who a process is while it is there to be asked.
  void meet(pid_t pid) { process(pid); }
  bool has_made_calls(pid_t pid) const {
    return processes_.contains(pid) && processes_.at(pid)->scope.has_made_calls();
  }
  bool has_python_models(pid_t pid) const {
    return processes_.contains(pid) && processes_.at(pid)->spans.has_python_models();
  }
  void end_process(pid_t pid);
  // The probes were removed, so open calls and the handles of models may end unseen.
  void interrupt();

 private:
  struct Process {
    Process(pid_t pid, CallRouter& router)
        : scope(pid, router.definitions_, router.is_stale_, router.hit_costs_, router.sink_),
          stacks(pid, scope, router.function_names_),
          java(scope, router.java_rules_),
          gpu(scope, router.gpu_),
          spans(scope, stacks, gpu, router.python_) {}

    ProcessScope scope;
    StackNamer stacks;
    JavaSpans java;
    GpuSpans gpu;
    SpanBuilder spans;
    CallPairer pairer{spans};
  };

  Process& process(pid_t pid);

  const SiteTable& sites_;
  const HitCosts& hit_costs_;
  JavaRules& java_rules_;
  PythonSupport python_;
  GpuSupport gpu_;
  EventSink& sink_;
  Definitions definitions_;
  StalenessCheck is_stale_;
  FunctionNames function_names_;
  std::unordered_map<pid_t, std::unique_ptr<Process>> processes_;
  Process* latest_ = nullptr;
};

}  // namespace infertrace
