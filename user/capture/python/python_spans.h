// Makes inferences and modules of the Python calls in one process that BPF took for a model's.
#pragma once

#include <set>

#include "capture/process_tracker.h"
#include "capture/python/python_names.h"
#include "capture/spans/inference_spans.h"

namespace infertrace {

struct PythonSupport {
  const Catalog& catalog;
  BpfTracer& tracer;
  ProcessTracker& tracker;
};

class PythonSpans {
 public:
  PythonSpans(ProcessScope& scope, InferenceSpans& inferences, PythonSupport support)
      : scope_(scope), inferences_(inferences), support_(support), names_(scope.pid(), support.catalog) {}
  void inherit(const PythonSpans& parent) { names_.inherit(parent.names_); }

  void opened(Frame& frame, const Record& entry);
  void closed(const Frame& frame, const FrameEnd& end);
  void forget_threads();
  bool has_models() const { return has_models_; }
  void thread_ended(std::uint32_t tid) { seen_threads_.erase(tid); }

 private:
  // What the Python functions that led to a call say about it.
  struct Callers {
    bool builds_graph = false;
    bool will_bypass_class = false;
    unsigned unseen_depth = 0;
    const PythonType* unseen_outer = nullptr;  // a model whose call's start was not seen
    const PythonType* namesake = nullptr;      // the model on whose behalf it is made
    const PythonType* bypassed = nullptr;      // a model whose method makes it
    const std::string* bypassing_method = nullptr;
    const std::string* naming_method = nullptr;
  };

  Callers examine(const Record& entry, const Runtime& runtime);
  void begin_inference(Frame& frame, const Record& entry, const PythonType& type);
  void begin_module(Frame& frame, const PythonType& type);
  StackId stack_of(const Record& entry);
  void note_unseen_outer(const Frame& frame, const Callers& callers);
  bool began_after_attach(std::uint32_t tid) const;
  void warn_of_layer(ModelId id, const Callers& callers);

  ProcessScope& scope_;
  InferenceSpans& inferences_;
  PythonSupport support_;
  PythonNames names_;
  bool has_models_ = false;
  std::set<ModelId> layers_;
  std::set<std::uint32_t> seen_threads_;  // that have begun an inference
  std::set<std::pair<std::uint32_t, std::uint64_t>>
      orphans_;  // threads and layers, called under an unseen model
};

}  // namespace infertrace
