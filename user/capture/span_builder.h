// Gives the paired calls of one process their meaning: inferences, loads, links between handles, and the
// user's own functions.
#pragma once

#include <map>
#include <optional>

#include "capture/call_pairer.h"
#include "capture/model_table.h"

namespace infertrace {

class SpanBuilder final : public FrameListener {
 public:
  SpanBuilder(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale, EventSink& sink);
  void inherit(const SpanBuilder& parent);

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

  Definitions& definitions_;
  EventSink& sink_;
  ModelTable models_;
  ProcessDefined process_;  // its id is 0 until the first span
  std::map<Handle, StagedLoad> staged_loads_;
};

}  // namespace infertrace
