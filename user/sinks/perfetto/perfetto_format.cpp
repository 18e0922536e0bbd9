#include <fmt/core.h>

#include <map>

#include "base/clock.h"
#include "base/text.h"
#include "sinks/format.h"
#include "sinks/perfetto/lanes.h"
#include "sinks/perfetto/packets.h"

namespace infertrace {
namespace {

// Perfetto knows a process by its pid alone, so each further host gets a range of its own.
constexpr std::int32_t kPidsPerHost = 10'000'000;
constexpr std::int32_t kMaxHosts = 200;

Arguments arguments_of(const Call& call) {
  const SpanBegin& begin = call.begin;
  Arguments arguments;
  if (call.is_detail()) {
    arguments.emplace_back("self_ns", call.self_ns);
    arguments.emplace_back("placement", std::string(name_of(begin.placement)));
  } else {
    arguments.emplace_back("outcome", std::string(name_of(call.outcome)));
    arguments.emplace_back("function", *call.name);
  }
  if (call.model != nullptr) {
    arguments.emplace_back(call.is_detail() ? "model" : "runtime",
                           call.is_detail() ? call.model->name : call.model->runtime);
  }
  if (call.timing != Timing::Complete) {
    arguments.emplace_back("timing", std::string(name_of(call.timing)));
  }
  if (call.node != nullptr) {
    arguments.emplace_back("node", *call.node);
  }
  if (call.times) {
    arguments.insert(arguments.end(), {{"on_cpu_ns", call.times->on_cpu_ns},
                                       {"run_queue_ns", call.times->run_queue_ns},
                                       {"blocked_ns", call.blocked_ns()},
                                       {"context_switches", call.times->switches},
                                       {"major_faults", call.times->major_faults}});
  }
  if (call.tokens.prefill + call.tokens.decode > 0) {
    arguments.insert(arguments.end(),
                     {{"prefill_tokens", call.tokens.prefill}, {"decode_tokens", call.tokens.decode}});
  }
  if (begin.batch) {
    arguments.emplace_back("batch", *begin.batch);
  }
  if (begin.input_shape) {
    arguments.emplace_back("input_shape", shape_text(*begin.input_shape));
  }
  if (call.engine_ns) {
    arguments.emplace_back("engine_ns", *call.engine_ns);
  }
  if (call.stack != nullptr) {
    arguments.emplace_back("stack", join(call.stack->frames, " < "));
  }
  return arguments;
}

Arguments arguments_of(const GpuActivity& activity) {
  Arguments arguments = {{"correlation", activity.correlation}};
  if (activity.model != nullptr) {
    arguments.emplace_back(activity.owner == GpuOwner::Inferred ? "inferred_model" : "model",
                           activity.model->name);
  }
  if (activity.bytes > 0) {
    arguments.emplace_back("bytes", activity.bytes);
  }
  if (activity.failed) {
    arguments.emplace_back("outcome", "error");
  }
  return arguments;
}

std::string title_of(const GpuActivity& activity) {
  if (activity.name != nullptr) {
    return activity.name->text;
  }
  return activity.kind == GpuKind::Copy ? fmt::format("copy {}", name_of(activity.direction)) : "memset";
}

std::string title_of(const Call& call) {
  if (call.model == nullptr || call.is_detail()) {
    return *call.name;
  }
  return (call.begin.kind == SpanKind::Load ? "load " : "") + call.model->name;
}

class PerfettoFormat final : public Format {
 public:
  std::string ready(const RunInfo& run) override {
    if (hosts_.empty()) {
      packets_.set_clocks(run.monotonic_ns, run.unix_ns);
    }
    const auto index = static_cast<std::int32_t>(hosts_.size());
    hosts_.try_emplace(run.host, index % kMaxHosts * kPidsPerHost);
    now_ns_ = run.monotonic_ns;
    still_open();
    return packets_.take();
  }

  std::string call(const Call& call) override {
    add_slice(call, call.end_ns(), arguments_of(call));
    return packets_.take();
  }

  void count(const Call& call) override {
    if (call.begin.kind == SpanKind::Inference) {
      Rate& rate = rates_[{call.process->id, call.model}];
      if (rate.track == 0) {
        rate.track = packets_.counter_track(process_track(*call.process), call.model->name + " inferences/s");
      }
      ++rate.calls;
    }
  }

  std::string gpu(const GpuActivity& activity) override {
    if (activity.runs_on_device() || activity.kind == GpuKind::Call) {
      add_gpu_slice(activity);
    } else if (activity.kind == GpuKind::Allocation || activity.kind == GpuKind::Release) {
      TrackId& track = memories_[{activity.process->id, activity.device}];
      if (track == 0) {
        track = packets_.counter_track(process_track(*activity.process),
                                       fmt::format("GPU {} memory, bytes", activity.device));
      }
      packets_.counter(track, activity.start_ns, static_cast<double>(activity.memory_bytes));
    }
    return packets_.take();
  }

  std::string note(const Note& note) override {
    if (const auto* gap = std::get_if<Gap>(&note)) {
      add_gap({gap->start_ns, gap->end_ns}, fmt::format("pid {} not probed", gap->pid),
              {{"reason", std::string(name_of(gap->reason))}});
    } else if (const auto* loss = std::get_if<Loss>(&note)) {
      lost_track_ = lost_track_ != 0 ? lost_track_ : packets_.counter_track(0, "lost events");
      packets_.counter(lost_track_, now_ns_, static_cast<double>(lost_ += loss->count));
    }
    return packets_.take();
  }

  std::string checkpoint(const Checkpoint& checkpoint) override {
    now_ns_ = checkpoint.to_ns;
    in_flight_ = checkpoint.in_flight;
    in_flight_ns_ = checkpoint.to_ns;
    if (checkpoint.to_ns == checkpoint.from_ns) {
      return {};
    }
    if (!checkpoint.observed) {
      add_gap({checkpoint.from_ns, checkpoint.to_ns}, "between windows", {});
    }
    const double seconds = static_cast<double>(checkpoint.to_ns - checkpoint.from_ns) / kSecond;
    // A rate that has been written as zero needs no more values until its next call.
    for (auto& [key, rate] : rates_) {
      if (rate.calls > 0 || !rate.is_idle) {
        packets_.counter(rate.track, checkpoint.from_ns,
                         checkpoint.observed ? static_cast<double>(rate.calls) / seconds : 0);
      }
      rate.is_idle = std::exchange(rate.calls, 0) == 0;
    }
    return packets_.take();
  }

  std::string summary(const Summary& summary) override {
    still_open();
    const TrackId track = summary.warnings.empty() ? 0 : packets_.track(0, "warnings");
    for (const Warning& warning : summary.warnings) {
      packets_.instant(track, now_ns_, warning.code, {{"message", warning.message}});
    }
    return packets_.take();
  }

 private:
  struct Laned {
    Lanes lanes;
    std::vector<TrackId> tracks;
  };
  struct Rate {
    TrackId track = 0;
    std::uint64_t calls = 0;
    bool is_idle = false;
  };

  std::int32_t shown_id(std::int32_t id, const ProcessDefined& process) const {
    return (id % kPidsPerHost) + hosts_.at(process.host);
  }

  TrackId process_track(const ProcessDefined& process) {
    TrackId& track = processes_[shown_id(process.pid, process)];
    if (track == 0) {
      track = packets_.process_track(shown_id(process.pid, process),
                                     fmt::format("{} on {}", process.name, process.host));
    }
    return track;
  }

  void add_slice(const Call& call, std::int64_t end_ns, const Arguments& arguments) {
    const ProcessDefined& process = *call.process;
    const TrackId parent = process_track(process);
    const std::pair thread(shown_id(process.pid, process), shown_id(call.begin.tid, process));
    Laned& laned = threads_[thread];
    const std::size_t lane = laned.lanes.place({call.begin.time_ns, end_ns, call.begin.parent});
    while (laned.tracks.size() <= lane) {
      laned.tracks.push_back(laned.tracks.empty()
                                 ? packets_.thread_track(thread.first, thread.second)
                                 : packets_.track(parent, fmt::format("thread {}, overlap {}", call.begin.tid,
                                                                      laned.tracks.size())));
    }
    packets_.slice(laned.tracks[lane], call.begin.time_ns, end_ns, title_of(call), name_of(call.begin.kind),
                   arguments);
  }

  // The track for `slice` among those of one name.
  TrackId lane_track(Laned& laned, Slice slice, TrackId parent, const std::string& name) {
    const std::size_t lane = laned.lanes.place(slice);
    while (laned.tracks.size() <= lane) {
      laned.tracks.push_back(packets_.track(
          parent, laned.tracks.empty() ? name : fmt::format("{}, overlap {}", name, laned.tracks.size())));
    }
    return laned.tracks[lane];
  }

  void add_gap(Slice slice, const std::string& name, const Arguments& arguments) {
    packets_.slice(lane_track(gaps_, slice, 0, "gaps"), slice.start_ns, slice.end_ns, name, "gap", arguments);
  }

  // CUDA calls are known only after the inference around them is written, so they have tracks of their own.
  void add_gpu_slice(const GpuActivity& activity) {
    const ProcessId process = activity.process->id;
    const std::string name = activity.kind == GpuKind::Call
                                 ? fmt::format("CUDA calls of thread {}", activity.tid)
                                 : fmt::format("GPU {} stream {}", activity.device, activity.stream);
    const TrackId track = lane_track(gpu_tracks_[{process, name}], {activity.start_ns, activity.end_ns()},
                                     process_track(*activity.process), name);
    const auto [number, is_new] = gpu_processes_.try_emplace(process, gpu_processes_.size() + 1);
    const bool has_flow = activity.view == GpuView::Device && activity.owner != GpuOwner::NoLaunch;
    packets_.slice(track, activity.start_ns, activity.end_ns(), title_of(activity), name_of(activity.kind),
                   arguments_of(activity), has_flow ? (number->second << 32) + activity.correlation : 0);
  }

  // Shows the calls that had not ended when their run did.
  void still_open() {
    for (const Call& call : std::exchange(in_flight_, {})) {
      add_slice(call, std::max(in_flight_ns_, call.begin.time_ns), {{"timing", "still running"}});
    }
  }

  PerfettoPackets packets_;
  std::map<std::string, std::int32_t> hosts_;  // their offsets for pids
  std::map<std::int32_t, TrackId> processes_;
  std::map<std::pair<std::int32_t, std::int32_t>, Laned> threads_;
  std::map<std::pair<ProcessId, const ModelDefined*>, Rate> rates_;
  std::map<std::pair<ProcessId, std::string>, Laned> gpu_tracks_;
  std::map<std::pair<ProcessId, std::int64_t>, TrackId> memories_;
  std::map<ProcessId, std::uint64_t> gpu_processes_;  // numbered, to keep their flows apart
  Laned gaps_;
  TrackId lost_track_ = 0;
  std::uint64_t lost_ = 0;
  std::int64_t now_ns_ = 0;
  std::vector<Call> in_flight_;
  std::int64_t in_flight_ns_ = 0;
};

}  // namespace

std::unique_ptr<Format> make_perfetto_format() {
  return std::make_unique<PerfettoFormat>();
}

}  // namespace infertrace
