// A piece of GPU work or a CUDA call, once it is known whose it is. Its share of each union is worked out
// already, so whoever sums activities needs them in no order.
#pragma once

#include <memory>

#include "model/event.h"

namespace infertrace {

enum class GpuOwner : std::uint8_t {
  Caller,    // launched by the thread of an open inference
  Inferred,  // by another thread, while one inference alone was open; it counts as unattributed
  Outside,
  NoLaunch,
  LeftOut,  // by --warmup or a filter; it counts for its device only
};

constexpr std::int64_t kUnknownTime = -1;

// The kind Watched is a stretch for which a device's work is all known. Inference sums up one, after its
// work.
struct GpuActivity {
  GpuKind kind = GpuKind::Kernel;
  GpuView view = GpuView::Device;
  GpuOwner owner = GpuOwner::Outside;
  GpuRequest request = GpuRequest::Other;
  CopyDirection direction = CopyDirection::Unknown;
  bool failed = false;
  std::shared_ptr<const ProcessDefined> process;
  const ModelDefined* model = nullptr;  // set for the first two owners, like `inference`
  const NameDefined* name = nullptr;    // of a kernel or a call
  SpanId inference = 0;

  std::int64_t tid = 0;
  std::int64_t device = 0;
  std::int64_t stream = 0;
  std::int64_t correlation = 0;
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t bytes = 0;
  std::int64_t busy_ns = 0;        // what it adds to its device's busy time; for an inference, its own
  std::int64_t owner_busy_ns = 0;  // what it adds to its model's, or to the unattributed
  std::int64_t idle_ns = 0;        // the gap on its device before it
  std::int64_t wait_ns = 0;        // what it adds to the time that its thread waited
  std::int64_t memory_bytes = 0;   // allocated on its device after it
  // Only for an inference.
  std::int64_t kernels = 0;
  std::int64_t copy_ns = 0;
  std::int64_t overhang_ns = 0;  // from its return to the end of its work, or kUnknownTime

  std::int64_t end_ns() const { return start_ns + duration_ns; }
  bool runs_on_device() const { return kind <= GpuKind::Memset; }
  // Without the agent, the call stands for its copy.
  bool is_copy() const {
    return kind == GpuKind::Copy || (kind == GpuKind::Call && view != GpuView::Device &&
                                     (request == GpuRequest::Copy || request == GpuRequest::BlockingCopy));
  }
  bool has_device() const {
    return kind != GpuKind::Call && kind != GpuKind::Wait && kind != GpuKind::Inference;
  }
  GpuActivity left_out() const {
    GpuActivity copy = *this;
    copy.owner = owner == GpuOwner::Inferred ? GpuOwner::Outside : GpuOwner::LeftOut;
    copy.model = nullptr;
    copy.inference = 0;
    return copy;
  }
};

}  // namespace infertrace
