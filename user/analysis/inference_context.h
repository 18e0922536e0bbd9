// Works out what else went on around each inference in its process: other inferences, and a load just before.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/call.h"

namespace infertrace {

class InferenceContext {
 public:
  // With `from_the_start` a model's first call is known to be its first, even if it has no load.
  explicit InferenceContext(bool from_the_start) : from_the_start_(from_the_start) {}

  void begin(const Call& inference);
  // Fills in an inference's circumstances, and takes note of a load.
  void end(Call& call);
  void drop(SpanId span);
  void forget(ProcessId process) { processes_.erase(process); }

 private:
  struct Process {
    std::int64_t open = 0;
    std::int64_t changed_ns = 0;
    double open_ns = 0;  // the integral of `open` up to then
    std::map<const ModelDefined*, int> early_calls_left;

    void change(std::int64_t by, std::int64_t time_ns);
  };
  struct Open {
    ProcessId process = 0;
    double open_ns = 0;
    bool is_early = false;
  };

  bool from_the_start_;
  std::unordered_map<ProcessId, Process> processes_;
  std::unordered_map<SpanId, Open> open_;
};

}  // namespace infertrace
