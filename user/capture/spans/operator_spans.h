// The operators of one process: their names, and whose work they are.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "capture/spans/inference_spans.h"

namespace infertrace {

class OperatorSpans {
 public:
  OperatorSpans(ProcessScope& scope, const InferenceSpans& inferences)
      : scope_(scope), inferences_(inferences) {}

  void opened(Frame& frame, const Record& entry);
  void closed(const Frame& frame, const FrameEnd& end);
  void labelled(const FunctionPlan& function, const Record& record);
  void add_worker(const Record& record);
  void thread_ended(std::uint32_t tid) { workers_.erase(tid); }
  // A model was released, and another's tables may come to lie where its were.
  void forget_tables() { tables_.clear(); }

 private:
  struct Named {
    NameId name = 0;  // 0 if it is not to be reported
    NameId node = 0;
  };
  using Table = std::unordered_map<std::uint64_t, Named>;

  Named name_of(const Frame& frame, const Record& entry);
  Named from_table(const Frame& frame);
  Named unknown();
  SpanId begin(const Frame& frame, Named named);

  ProcessScope& scope_;
  const InferenceSpans& inferences_;
  std::map<Handle, NameId> labels_;
  std::map<Handle, Table> tables_;
  std::unordered_set<std::uint32_t> workers_;
};

}  // namespace infertrace
