// The loads of one process, and the other calls that say which model a handle stands for.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "capture/spans/frame_spans.h"

namespace infertrace {

class LoadSpans {
 public:
  explicit LoadSpans(ProcessScope& scope) : scope_(scope) {}

  void begin_load(Frame& frame, const Record& entry);
  void end_load(const Frame& frame, const FrameEnd& end);
  void begin_link(Frame& frame, const Record& entry);
  void end_link(const Frame& frame, const FrameEnd& end);
  void add_part(const Frame& frame);
  void released(Handle handle);
  void finish();

 private:
  // A load whose first stage has ended, and whose last is awaited.
  struct StagedLoad {
    SpanId span = 0;
    ModelId model = 0;
  };

  ModelId name_loaded(const Frame& frame, Handle handle, ModelId model, const FrameEnd& end);
  void drop_staged(Handle handle);

  ProcessScope& scope_;
  std::map<Handle, StagedLoad> staged_;
  std::unordered_map<SpanId, std::vector<Handle>> parts_;  // by the open load that made them
};

}  // namespace infertrace
