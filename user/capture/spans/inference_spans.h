// The inferences of one process: those that are a call, and those that a call only submits.
#pragma once

#include <deque>
#include <map>

#include "capture/spans/frame_spans.h"

namespace infertrace {

class InferenceSpans {
 public:
  explicit InferenceSpans(ProcessScope& scope) : scope_(scope) {}

  // For the entry that follows on its thread.
  void note_tokens(const Record& record);
  void opened(Frame& frame, const Record& entry);
  void closed(const Frame& frame, const FrameEnd& end);
  void completed(const FunctionPlan& function, const Record& record);
  void finish();

  // For a caller that has worked out `frame.model` itself.
  void begin(Frame& frame, const Record& entry, const Runtime& runtime, const std::string& name);
  void end(const Frame& frame, SpanEnd span, const FrameEnd& end);

  // Warns if a model that is known by its name alone turns out to be several objects, called in one `way`.
  void note_object(ModelId model, const std::string& way, std::uint64_t object);

  // Gives an operator on a worker thread as much of an owner as the open inferences leave no doubt about.
  void assign_to_open(const Runtime& runtime, SpanBegin& operation) const;

 private:
  struct Open {
    const Runtime* runtime = nullptr;
    std::uint32_t tid = 0;
    ModelId model = 0;
  };

  ModelId model_of(const Frame& frame, const Record& entry);
  std::vector<TokenRun> take_runs(const Frame& frame);
  bool withdraw(Handle request, SpanId span);

  ProcessScope& scope_;
  std::map<SpanId, Open> open_;
  std::map<std::pair<std::int64_t, std::uint32_t>, std::vector<it_run>> runs_;  // by time and thread
  std::map<std::pair<ModelId, std::string>, std::uint64_t> objects_;            // 0 once there were several
  std::map<Handle, std::deque<SpanId>> submitted_;                              // by token
};

}  // namespace infertrace
