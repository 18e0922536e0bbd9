#include "analysis/gpu/inference_history.h"

#include <algorithm>

namespace infertrace {
namespace {

constexpr std::size_t kMaxInferences = 1U << 17;

}  // namespace

void InferenceHistory::begin(const Call& call) {
  std::deque<Pointer>& thread = threads_[call.begin.tid];
  const auto inference = std::make_shared<PastInference>(GpuActivity{.kind = GpuKind::Inference,
                                                                     .owner = GpuOwner::Caller,
                                                                     .process = call.process,
                                                                     .model = call.model,
                                                                     .inference = call.begin.id,
                                                                     .tid = call.begin.tid,
                                                                     .start_ns = call.begin.time_ns});
  inference->outer = innermost(thread, call.begin.time_ns);
  thread.push_back(inference);
  open_.emplace(call.begin.id, inference);
  if (++size_ > kMaxInferences && thread.size() > 1) {
    drop_oldest(thread);
  }
}

InferenceHistory::Pointer InferenceHistory::end(SpanId id, std::int64_t time_ns) {
  const auto node = open_.extract(id);
  if (!node) {
    return nullptr;
  }
  node.mapped()->end_ns = time_ns;
  return node.mapped();
}

void InferenceHistory::drop_oldest(std::deque<Pointer>& thread) {
  thread.front()->outer.reset();
  thread.pop_front();
  --size_;
}

void InferenceHistory::forget_before(std::int64_t time_ns) {
  for (auto& [tid, thread] : threads_) {
    while (!thread.empty() && thread.front()->end_ns < time_ns) {
      drop_oldest(thread);
    }
  }
  std::erase_if(threads_, [](const auto& each) { return each.second.empty(); });
}

InferenceHistory::Pointer InferenceHistory::innermost(const std::deque<Pointer>& thread,
                                                      std::int64_t time_ns) {
  const auto after = std::ranges::upper_bound(thread, time_ns, {},
                                              [](const Pointer& each) { return each->totals.start_ns; });
  Pointer found = after != thread.begin() ? *std::prev(after) : nullptr;
  while (found && found->end_ns < time_ns) {
    found = found->outer;
  }
  return found;
}

InferenceHistory::Pointer InferenceHistory::innermost(std::int32_t tid, std::int64_t time_ns) const {
  const auto thread = threads_.find(tid);
  return thread != threads_.end() ? innermost(thread->second, time_ns) : nullptr;
}

InferenceHistory::Pointer InferenceHistory::only_one(std::int64_t time_ns) const {
  Pointer only;
  for (const auto& [tid, thread] : threads_) {
    if (Pointer found = innermost(thread, time_ns)) {
      if (only) {
        return nullptr;
      }
      only = std::move(found);
    }
  }
  return only;
}

}  // namespace infertrace
