#include "analysis/gpu/gpu_joiner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace infertrace {
namespace {

constexpr std::size_t kLaunches = 1U << 18;
constexpr std::size_t kMaxBlocks = 1U << 18;

}  // namespace

GpuJoiner::GpuJoiner(std::shared_ptr<const ProcessDefined> process, const GpuWatch& watch,
                     const InferenceHistory& history, const GpuOutput& output)
    : process_(std::move(process)),
      watch_(watch),
      history_(history),
      output_(output),
      launches_(watch.view == GpuView::Device ? kLaunches : 1) {}

void GpuJoiner::add(const GpuRecord& record) {
  const bool repeats = record.kind == GpuKind::Call && is_nested(record);
  Launch& launch =
      record.kind == GpuKind::Call && !repeats ? note_call(record) : find_launch(record.correlation);
  // The work of a finished inference belongs to the run, whenever it is done.
  const bool is_owed = launch.owner == GpuOwner::Caller && launch.inference->end_ns <= output_.stop_ns;
  const bool began_before = record.start_ns < output_.start_ns && launch.owner != GpuOwner::Caller;
  if (began_before || (record.start_ns > output_.stop_ns && !is_owed)) {
    return;
  }
  GpuActivity activity = describe(record, launch);
  if (activity.runs_on_device()) {
    add_work(activity, launch);
    add_hidden_wait(record, launch);
  } else if (activity.has_device()) {
    add_memory(activity, record);
  } else {
    add_wait(activity, launch);
  }
  activity.request = repeats ? GpuRequest::Other : activity.request;
  if (record.kind != GpuKind::Wait || activity.wait_ns > 0) {
    output_.send(activity);
  }
}

GpuJoiner::Launch GpuJoiner::launch_of(const GpuRecord& call) const {
  Launch launch{call.correlation, call.tid,
                GpuOwner::Caller, false,
                call.request,     history_.innermost(call.tid, call.start_ns)};
  if (!launch.inference) {
    launch.owner = GpuOwner::Inferred;
    launch.inference = history_.only_one(call.start_ns);
  }
  return launch.inference && covers(*launch.inference)
             ? launch
             : Launch{call.correlation, call.tid, GpuOwner::Outside};
}

// A runtime call, and the driver call inside it, can share an id.
bool GpuJoiner::is_nested(const GpuRecord& call) {
  const Launch& outer = find_launch(call.correlation);
  return view() == GpuView::Device && outer.owner != GpuOwner::NoLaunch &&
         outer.request != GpuRequest::Other && call.start_ns <= outer.end_ns;
}

// A launch stays after its first match, since all the nodes of a graph share it.
GpuJoiner::Launch& GpuJoiner::note_call(const GpuRecord& call) {
  Launch& launch = launches_[call.correlation % launches_.size()];
  launch = launch_of(call);
  launch.request = call.request;
  launch.start_ns = call.start_ns;
  launch.end_ns = call.start_ns + call.duration_ns;
  launch.unwaited_ns = call.duration_ns;
  const bool launches =
      !call.failed && (call.request == GpuRequest::Launch || call.request == GpuRequest::GraphLaunch);
  saw_launch_ |= launches && call.start_ns <= output_.stop_ns;
  if (launches && launch.owner == GpuOwner::Caller && view() == GpuView::Device) {
    launch.awaits_work = true;
    ++launch.inference->unanswered_launches;
  }
  return launch;
}

GpuJoiner::Launch& GpuJoiner::find_launch(std::uint32_t correlation) {
  Launch& launch = launches_[correlation % launches_.size()];
  return launch.correlation == correlation ? launch : other_launch_;
}

GpuActivity GpuJoiner::describe(const GpuRecord& record, const Launch& launch) const {
  return {.kind = record.kind,
          .view = view(),
          .owner = launch.owner,
          .request = record.request,
          .direction = record.direction,
          .failed = record.failed,
          .process = process_,
          .model = launch.inference ? launch.inference->totals.model : nullptr,
          .name = record.name != 0 ? &output_.name(record.name) : nullptr,
          .inference = launch.inference ? launch.inference->totals.inference : 0,
          .tid = launch.tid,
          .device = record.device,
          .stream = record.stream,
          .correlation = record.correlation,
          .start_ns = record.start_ns,
          .duration_ns = record.duration_ns,
          .bytes = record.bytes};
}

void GpuJoiner::add_work(GpuActivity& work, Launch& launch) {
  Device& device = devices_[work.device];
  if (work.start_ns < device.latest_start_ns) {
    warn_of_lateness();
  }
  saw_kernel_ |= work.kind == GpuKind::Kernel;
  device.latest_start_ns = std::max(device.latest_start_ns, work.start_ns);
  work.idle_ns =
      device.busy.until_ns() > 0 ? std::max<std::int64_t>(work.start_ns - device.busy.until_ns(), 0) : 0;
  work.busy_ns = device.busy.add(work.start_ns, work.end_ns());
  const bool is_attributed = launch.owner == GpuOwner::Caller;
  work.owner_busy_ns = device.owners[is_attributed ? work.model : nullptr].add(work.start_ns, work.end_ns());
  if (!is_attributed) {
    return;
  }
  PastInference& inference = *launch.inference;
  if (inference.is_settled) {
    warn_of_lateness();
  }
  inference.unanswered_launches -= std::exchange(launch.awaits_work, false) ? 1 : 0;
  inference.totals.busy_ns += inference.busy.add(work.start_ns, work.end_ns());
  inference.totals.kernels += work.kind == GpuKind::Kernel ? 1 : 0;
  if (work.kind == GpuKind::Copy) {
    inference.totals.copy_ns += work.duration_ns;
    inference.totals.bytes += work.bytes;
  }
}

// A wait is usually reported twice, as a call and as a synchronisation. One without a call is a query's.
void GpuJoiner::add_wait(GpuActivity& activity, Launch& launch) {
  const bool blocks = activity.kind == GpuKind::Wait ? launch.owner != GpuOwner::NoLaunch
                                                     : activity.request == GpuRequest::Wait ||
                                                           activity.request == GpuRequest::BlockingCopy;
  activity.wait_ns = blocks ? waits_[activity.tid].add(activity.start_ns, activity.end_ns()) : 0;
  launch.unwaited_ns -= activity.wait_ns;
  if (launch.owner == GpuOwner::Caller) {
    launch.inference->totals.wait_ns += activity.wait_ns;
  }
}

// An asynchronous copy into pageable memory returns only when it is done, which its call does not show.
void GpuJoiner::add_hidden_wait(const GpuRecord& copy, Launch& launch) {
  if (copy.request != GpuRequest::BlockingCopy || launch.request != GpuRequest::Copy ||
      launch.unwaited_ns <= 0) {
    return;
  }
  GpuActivity wait = describe({.kind = GpuKind::Wait,
                               .request = copy.request,
                               .correlation = copy.correlation,
                               .start_ns = launch.start_ns,
                               .duration_ns = launch.unwaited_ns},
                              launch);
  wait.wait_ns = std::exchange(launch.unwaited_ns, 0);
  if (launch.owner == GpuOwner::Caller) {
    launch.inference->totals.wait_ns += wait.wait_ns;
  }
  output_.send(wait);
}

// Memory that was allocated before the watch is in no figure, so its release takes nothing away.
void GpuJoiner::add_memory(GpuActivity& activity, const GpuRecord& record) {
  Device& device = devices_[record.device];
  const Block block{record.device, record.stream, record.address};
  if (const auto known = blocks_.extract(block)) {
    device.memory_bytes -= known.mapped();
  }
  if (record.kind == GpuKind::Allocation && blocks_.size() >= kMaxBlocks) {
    output_.warn(
        {"gpu_memory_partial",
         fmt::format("a process holds more than {} GPU allocations; the others are not in its memory figures",
                     kMaxBlocks)});
  } else if (record.kind == GpuKind::Allocation) {
    device.memory_bytes += blocks_[block] = record.bytes;
  }
  activity.memory_bytes = device.memory_bytes;
}

void GpuJoiner::mark_watched(std::int64_t time_ns) {
  for (auto& [id, device] : devices_) {
    const std::int64_t from_ns = std::max({device.watched_ns, watch_.time_ns, output_.start_ns});
    const std::int64_t to_ns = std::max(std::min(time_ns, output_.stop_ns), device.busy.until_ns());
    if (to_ns > from_ns) {
      device.watched_ns = to_ns;
      output_.send({.kind = GpuKind::Watched,
                    .process = process_,
                    .device = id,
                    .start_ns = from_ns,
                    .duration_ns = to_ns - from_ns,
                    .memory_bytes = device.memory_bytes});
    }
  }
  std::erase_if(waits_, [&](const auto& each) { return each.second.until_ns() < time_ns; });
  if (!blocks_.empty() && !(watch_.from_the_start && watch_.time_ns >= output_.start_ns)) {
    output_.warn({"gpu_memory_partial",
                  "GPU memory that was allocated before the trace is not in the memory figures"});
  }
}

void GpuJoiner::warn_of_lateness() const {
  output_.warn({"gpu_late",
                "some GPU records came after later ones had been counted; busy times and end-to-end "
                "latencies are lower bounds"});
}

void GpuJoiner::finish() const {
  if (view() == GpuView::Device && saw_launch_ && !saw_kernel_) {
    output_.warn(
        {"gpu_no_kernels",
         fmt::format("process {} launched kernels, but CUPTI reported none, so its GPU times are too low; "
                     "another profiler may have taken the records, and CUPTI 12.4 Update 1 loses them",
                     process_->pid)});
  }
}

}  // namespace infertrace
