// Gives the paired calls of one process their meaning: inferences, loads, links between handles, and the
// user's own functions.
#pragma once

#include <map>
#include <optional>

#include "capture/call_pairer.h"
#include "capture/process_scope.h"
#include "capture/stack_namer.h"

namespace infertrace {

class SpanBuilder final : public FrameListener {
 public:
  SpanBuilder(ProcessScope& scope, StackNamer& stacks) : scope_(scope), stacks_(stacks) {}

  void opened(Frame& frame, const Frame* parent, const Record& entry) override;
  void closed(const Frame& frame, const FrameEnd& end) override;
  void released(const Runtime& runtime, const Record& record);
  // The process has exited, or has replaced its program.
  void finish();

 private:
  // A load whose first stage has ended, and whose last is awaited.
  struct StagedLoad {
    SpanId span = 0;
    ModelId model = 0;
  };

  SpanBegin make_begin(const Frame& frame, SpanKind kind, const std::string& name);
  void begin_inference(Frame& frame, const Record& entry);
  void begin_load(Frame& frame, const Record& entry);
  void end_load(const Frame& frame, const FrameEnd& end);
  void end_link(const Frame& frame, const FrameEnd& end);
  void drop_staged(Handle handle);
  void end_span(SpanEnd span, const FrameEnd& end);

  ProcessScope& scope_;
  StackNamer& stacks_;
  std::map<Handle, StagedLoad> staged_loads_;
};

}  // namespace infertrace
