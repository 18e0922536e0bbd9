// Gives the paired calls of one process their meaning, by the roles that the catalog gives their functions.
#pragma once

#include "capture/gpu/gpu_spans.h"
#include "capture/python/python_spans.h"
#include "capture/spans/load_spans.h"
#include "capture/spans/operator_spans.h"
#include "capture/stack_namer.h"

namespace infertrace {

class SpanBuilder final : public FrameListener {
 public:
  SpanBuilder(ProcessScope& scope, StackNamer& stacks, GpuSpans& gpu, PythonSupport python)
      : scope_(scope), stacks_(stacks), gpu_(gpu), python_(scope, inferences_, python) {}
  void inherit(const SpanBuilder& parent) { python_.inherit(parent.python_); }

  void opened(Frame& frame, const Frame* parent, const Record& entry) override;
  void closed(const Frame& frame, const FrameEnd& end) override;
  // A function whose exits are not probed was entered.
  void marked(const FunctionPlan& function, const Record& record);
  void note_tokens(const Record& record) { inferences_.note_tokens(record); }
  void thread_ended(std::uint32_t tid);
  bool has_python_models() const { return python_.has_models(); }
  // The process has exited, has replaced its program, or is no longer probed.
  void interrupt();

 private:
  void open_probe(Frame& frame, const Record& entry);
  void close_probe(const Frame& frame, const FrameEnd& end);

  ProcessScope& scope_;
  StackNamer& stacks_;
  GpuSpans& gpu_;
  InferenceSpans inferences_{scope_};
  LoadSpans loads_{scope_};
  OperatorSpans operators_{scope_, inferences_};
  PythonSpans python_;
};

}  // namespace infertrace
