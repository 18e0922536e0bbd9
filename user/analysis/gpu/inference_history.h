// The recent inferences of one process, for the launches that are heard of after they have ended.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "analysis/call.h"
#include "analysis/gpu/gpu_activity.h"

namespace infertrace {

// A union of stretches of time that come in the order of their starts.
class Coverage {
 public:
  // Returns how much is new.
  std::int64_t add(std::int64_t start_ns, std::int64_t end_ns) {
    const std::int64_t added_ns = end_ns - std::max(start_ns, until_ns_);
    until_ns_ = std::max(until_ns_, end_ns);
    return std::max<std::int64_t>(added_ns, 0);
  }
  std::int64_t until_ns() const { return until_ns_; }

 private:
  std::int64_t until_ns_ = 0;
};

struct PastInference {
  static constexpr std::int64_t kOpen = INT64_MAX;

  GpuActivity totals;  // of the kind Inference
  std::int64_t end_ns = kOpen;
  std::shared_ptr<PastInference> outer;  // on its thread
  Coverage busy;
  std::uint32_t unanswered_launches = 0;
  bool is_settled = false;
};

class InferenceHistory {
 public:
  using Pointer = std::shared_ptr<PastInference>;

  void begin(const Call& call);
  // Returns null for one that is not known.
  Pointer end(SpanId id, std::int64_t time_ns);
  void forget_before(std::int64_t time_ns);

  Pointer innermost(std::int32_t tid, std::int64_t time_ns) const;
  // Null if none or several threads were in an inference.
  Pointer only_one(std::int64_t time_ns) const;

 private:
  static Pointer innermost(const std::deque<Pointer>& thread, std::int64_t time_ns);
  void drop_oldest(std::deque<Pointer>& thread);

  std::map<std::int32_t, std::deque<Pointer>> threads_;  // by start
  std::unordered_map<SpanId, Pointer> open_;
  std::size_t size_ = 0;
};

}  // namespace infertrace
