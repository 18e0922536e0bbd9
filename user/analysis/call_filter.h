// Passes on only the calls of some models and runtimes. The user's own functions always pass.
#pragma once

#include <unordered_map>

#include "analysis/call_sink.h"

namespace infertrace {

// An empty list allows all.
struct ModelFilter {
  std::vector<std::string> models;  // globs, for a name or a path
  std::vector<std::string> runtimes;

  bool empty() const { return models.empty() && runtimes.empty(); }
};

class CallFilter final : public CallSink {
 public:
  CallFilter(ModelFilter filter, CallSink& next) : filter_(std::move(filter)), next_(next) {}

  void start(const RunInfo& run) override { next_.start(run); }
  void call(const Call& call) override;
  void earlier_call(const Call& call) override { next_.earlier_call(call); }
  void gpu(const GpuActivity& activity) override;
  void note(const Note& note) override;
  void checkpoint(const Checkpoint& checkpoint) override;

  // Warns of each glob and runtime that matched none of the models, if there were any.
  void finish();

 private:
  bool passes(const Call& call);
  bool passes(const ModelDefined& model);
  bool allows_runtime(const std::string& runtime) const;

  ModelFilter filter_;
  CallSink& next_;
  std::unordered_map<const ModelDefined*, bool> verdicts_;
};

}  // namespace infertrace
