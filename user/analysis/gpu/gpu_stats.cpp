#include "analysis/gpu/gpu_stats.h"

#include <algorithm>
#include <tuple>

namespace infertrace {
namespace {

GpuTally tally_of(const GpuActivity& activity, std::string_view name) {
  const bool is_unknown = activity.bytes == kUnknownBytes;
  return {name,
          1,
          activity.failed ? 1U : 0U,
          activity.duration_ns,
          is_unknown || activity.failed ? 0 : activity.bytes,
          is_unknown && !activity.failed};
}

}  // namespace

void GpuTally::merge(const GpuTally& other) {
  name = other.name;
  count += other.count;
  errors += other.errors;
  total_ns += other.total_ns;
  bytes += other.bytes;
  has_unknown_bytes |= other.has_unknown_bytes;
}

void GpuTallies::merge(const GpuTallies& other) {
  for (const auto& [key, tally] : other.by_key_) {
    add(key, tally);
  }
}

GpuTally GpuTallies::total() const {
  GpuTally sum;
  for (const auto& [key, tally] : by_key_) {
    sum.merge(tally);
  }
  return sum;
}

std::vector<GpuTally> GpuTallies::top() const {
  std::vector<GpuTally> all;
  std::ranges::transform(by_key_, std::back_inserter(all), [](const auto& each) { return each.second; });
  std::ranges::sort(all, {}, [](const GpuTally& each) { return std::tuple(-each.total_ns, each.name); });
  return all;
}

void GpuWork::add(const GpuActivity& activity, std::int64_t added_busy_ns) {
  view = std::max(view, activity.view);
  busy_ns += added_busy_ns;
  wait_ns += activity.wait_ns;
  waits += activity.kind == GpuKind::Wait && activity.request == GpuRequest::BlockingCopy ? 1 : 0;
  const bool stands_in = activity.kind == GpuKind::Call && activity.view != GpuView::Device;
  const auto is = [&](GpuKind kind, auto... requests) {
    return activity.kind == kind || (stands_in && ((activity.request == requests) || ...));
  };
  if (activity.kind == GpuKind::Call) {
    add_call(activity);
  }
  if (activity.kind == GpuKind::Kernel) {
    kernels.add(activity.name->id, tally_of(activity, activity.name->text));
  } else if (activity.is_copy()) {
    copies.add(static_cast<std::uint32_t>(activity.direction),
               tally_of(activity, name_of(activity.direction)));
  } else if (is(GpuKind::Memset, GpuRequest::Memset)) {
    memsets.merge(tally_of(activity, {}));
  } else if (is(GpuKind::Allocation, GpuRequest::Allocate)) {
    allocations.merge(tally_of(activity, {}));
  } else if (is(GpuKind::Release, GpuRequest::Free)) {
    ++frees;
  }
}

void GpuWork::add_call(const GpuActivity& call) {
  calls.add(call.name->id, tally_of(call, call.name->text));
  launches += call.request == GpuRequest::Launch ? 1 : 0;
  graph_launches += call.request == GpuRequest::GraphLaunch ? 1 : 0;
  waits += call.request == GpuRequest::Wait || call.request == GpuRequest::BlockingCopy ? 1 : 0;
}

void GpuWork::merge(const GpuWork& other) {
  view = std::max(view, other.view);
  kernels.merge(other.kernels);
  copies.merge(other.copies);
  calls.merge(other.calls);
  memsets.merge(other.memsets);
  allocations.merge(other.allocations);
  frees += other.frees;
  launches += other.launches;
  graph_launches += other.graph_launches;
  waits += other.waits;
  wait_ns += other.wait_ns;
  busy_ns += other.busy_ns;
}

// The driver does not tell how many kernels a graph holds.
std::optional<std::uint64_t> GpuWork::known_kernels() const {
  if (is_timed()) {
    return kernels.total().count;
  }
  return graph_launches == 0 && kernels.total().count == 0 ? known_launches() : std::nullopt;
}

void ModelGpu::add(const GpuActivity& activity) {
  work.view = inferred.view = std::max(work.view, activity.view);
  if (activity.kind != GpuKind::Inference) {
    (activity.owner == GpuOwner::Inferred ? inferred : work).add(activity, activity.owner_busy_ns);
    return;
  }
  ++inferences;
  latency_ns += activity.duration_ns;
  busy_ns += activity.busy_ns;
  wait_ns += activity.wait_ns;
  const bool is_silent =
      activity.busy_ns == 0 && activity.wait_ns == 0 && activity.overhang_ns == 0 && !activity.failed;
  silent_inferences += is_silent ? 1 : 0;
  early_returns += activity.overhang_ns > 0 ? 1 : 0;
  if (activity.overhang_ns == kUnknownTime) {
    unknown_ends += activity.view == GpuView::Device ? 1 : 0;
  } else if (!activity.failed) {
    end_to_end_ns.add(activity.duration_ns + activity.overhang_ns);
  }
}

void ModelGpu::merge(const ModelGpu& other) {
  work.merge(other.work);
  inferred.merge(other.inferred);
  inferences += other.inferences;
  latency_ns += other.latency_ns;
  busy_ns += other.busy_ns;
  wait_ns += other.wait_ns;
  silent_inferences += other.silent_inferences;
  early_returns += other.early_returns;
  unknown_ends += other.unknown_ends;
  end_to_end_ns.merge(other.end_to_end_ns);
}

void DeviceRow::add(const GpuActivity& activity) {
  work.add(activity, activity.busy_ns);
  unattributed.view = work.view;
  if (activity.owner != GpuOwner::Caller && activity.owner != GpuOwner::LeftOut) {
    unattributed.add(activity, activity.owner_busy_ns);
  }
  without_launch += activity.runs_on_device() && activity.owner == GpuOwner::NoLaunch ? 1 : 0;
  watched_ns += activity.kind == GpuKind::Watched ? activity.duration_ns : 0;
  if (activity.idle_ns > 0) {
    idle_gaps_ns.add(activity.idle_ns);
  }
  if (activity.has_device() && !activity.runs_on_device()) {
    memory_bytes = activity.memory_bytes;
    peak_memory_bytes = std::max(peak_memory_bytes, memory_bytes);
  }
}

std::optional<double> DeviceRow::utilization() const {
  if (watched_ns <= 0) {
    return std::nullopt;
  }
  return std::min(1.0, static_cast<double>(work.busy_ns) / static_cast<double>(watched_ns));
}

}  // namespace infertrace
