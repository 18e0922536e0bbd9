// Makes inferences and modules of the Python calls in one process that BPF took for a model's.
#pragma once

#include <map>
#include <set>

#include "capture/bpf_tracer.h"
#include "capture/python/python_names.h"
#include "capture/spans/inference_spans.h"

namespace infertrace {

struct PythonSupport {
  const Catalog& catalog;
  BpfTracer& tracer;
};

class PythonSpans {
 public:
  PythonSpans(ProcessScope& scope, InferenceSpans& inferences, PythonSupport support)
      : scope_(scope), inferences_(inferences), support_(support), names_(scope.pid(), support.catalog) {}
  void inherit(const PythonSpans& parent) { names_.inherit(parent.names_); }

  void opened(Frame& frame, const Record& entry);
  void closed(const Frame& frame, const FrameEnd& end);

 private:
  // What the Python functions that led to a call say about it.
  struct Callers {
    bool builds_graph = false;
    const PythonType* unseen_outer = nullptr;  // a model whose call began before the trace
    const PythonType* namesake = nullptr;      // the model on whose behalf it is made
    const PythonType* bypassed = nullptr;      // a model whose method makes it
    const std::string* bypassing_method = nullptr;
  };

  Callers examine(const Record& entry, const Runtime& runtime);
  void begin_inference(Frame& frame, const Record& entry, const PythonType& type);
  void begin_module(Frame& frame, const PythonType& type);
  StackId stack_of(const Record& entry);
  void warn_of_unseen_outer(const PythonType& outer, std::int64_t time_ns);
  void warn_if_merged(ModelId id, const PythonModel& model);
  void warn_of_layer(ModelId id, const Callers& callers);

  ProcessScope& scope_;
  InferenceSpans& inferences_;
  PythonSupport support_;
  PythonNames names_;
  std::map<ModelId, std::uint64_t> objects_;  // 0 once there were several
  std::set<ModelId> layers_;
  std::optional<std::int64_t> first_unseen_outer_ns_;
};

}  // namespace infertrace
