// Sums of GPU activities: for a model, for a device, and for what is no model's.
#pragma once

#include <map>
#include <optional>

#include "analysis/gpu/gpu_activity.h"
#include "analysis/histogram.h"

namespace infertrace {

// Of one kernel, one CUDA call, or the copies in one direction.
struct GpuTally {
  std::string_view name;
  std::uint64_t count = 0;
  std::uint64_t errors = 0;
  std::int64_t total_ns = 0;
  std::int64_t bytes = 0;
  bool has_unknown_bytes = false;

  void merge(const GpuTally& other);
  std::optional<std::int64_t> known_bytes() const {
    return has_unknown_bytes ? std::nullopt : std::optional(bytes);
  }
};

class GpuTallies {
 public:
  void add(std::uint32_t key, const GpuTally& tally) { by_key_[key].merge(tally); }
  void merge(const GpuTallies& other);
  GpuTally total() const;
  // The most time first.
  std::vector<GpuTally> top() const;

 private:
  std::map<std::uint32_t, GpuTally> by_key_;
};

// Where only the driver's calls are seen, they stand in for the work that they ask for.
struct GpuWork {
  GpuView view = GpuView::Device;  // the poorest of its parts'
  GpuTallies kernels;
  GpuTallies copies;
  GpuTallies calls;
  GpuTally memsets;
  GpuTally allocations;
  std::uint64_t frees = 0;
  std::uint64_t launches = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t waits = 0;
  std::int64_t wait_ns = 0;
  std::int64_t busy_ns = 0;

  void add(const GpuActivity& activity, std::int64_t added_busy_ns);
  void merge(const GpuWork& other);

  bool is_timed() const { return view == GpuView::Device; }
  std::optional<std::int64_t> timed(std::int64_t time_ns) const {
    return is_timed() ? std::optional(time_ns) : std::nullopt;
  }
  std::optional<std::uint64_t> known_kernels() const;
  std::optional<std::uint64_t> known_launches() const {
    return view != GpuView::Calls ? std::optional(launches) : std::nullopt;
  }
  std::int64_t total_ns() const {
    return kernels.total().total_ns + copies.total().total_ns + memsets.total_ns;
  }

 private:
  void add_call(const GpuActivity& call);
};

struct ModelGpu {
  GpuWork work;
  GpuWork inferred;

  // Of the inferences whose work is all known.
  std::uint64_t inferences = 0;
  std::int64_t latency_ns = 0;
  std::int64_t busy_ns = 0;
  std::int64_t wait_ns = 0;
  std::uint64_t silent_inferences = 0;  // no work of theirs was reported
  std::uint64_t early_returns = 0;
  std::uint64_t unknown_ends = 0;
  Histogram end_to_end_ns;  // of those that did not fail

  void add(const GpuActivity& activity);
  void merge(const ModelGpu& other);
};

// One device as one process uses it or, without `device`, the process's calls.
struct DeviceRow {
  std::shared_ptr<const ProcessDefined> process;
  std::optional<std::int64_t> device;
  GpuWork work;
  GpuWork unattributed;
  std::uint64_t without_launch = 0;
  std::int64_t watched_ns = 0;
  Histogram idle_gaps_ns;
  std::int64_t memory_bytes = 0;
  std::int64_t peak_memory_bytes = 0;

  void add(const GpuActivity& activity);
  std::optional<double> utilization() const;
};

}  // namespace infertrace
