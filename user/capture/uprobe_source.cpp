#include "capture/uprobe_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "base/clock.h"
#include "capture/guardian.h"

namespace infertrace {
namespace {

// Small enough that signals and timers are still served under a flood.
constexpr std::size_t kBatchRecords = 16384;
constexpr std::size_t kGpuBatches = 256;
constexpr std::int64_t kGpuPatienceNs = 5 * kSecond;
constexpr auto kAgentPoll = std::chrono::milliseconds(2);
constexpr std::size_t kRingRecords = IT_RING_BYTES / sizeof(it_header);

}  // namespace

Result<std::unique_ptr<UprobeSource>> UprobeSource::create(SourceOptions options, Planner& planner,
                                                           EventSink& sink) {
  auto tracer = TRY(BpfTracer::load(options.tracer));
  auto source = std::make_unique<UprobeSource>(std::move(tracer), std::move(options), planner, sink);
  if (source->options_.tracer.hold) {
    source->guardian_ = TRY(start_guardian(source->tracer_->holds_fd()));
  }
  if (UprobeSource& self = *source; self.options_.tracer.discovery != IT_GIVEN) {
    self.fleet_ = TRY(Fleet::create({*self.tracer_, self.linker_, self.sites_, planner, self.attacher_,
                                     self.tracker_, self.router_, sink},
                                    self.options_.cgroup));
  }
  return source;
}

UprobeSource::UprobeSource(std::unique_ptr<BpfTracer> tracer, SourceOptions options, Planner& planner,
                           EventSink& sink)
    : tracer_(std::move(tracer)),
      options_(std::move(options)),
      sink_(sink),
      sites_(*tracer_, planner.catalog()),
      linker_(*tracer_),
      attacher_(linker_, sites_, planner, sink),
      tracker_(*tracer_, attacher_, sink, options_.tracer),
      router_(
          sites_, options_.java_rules, {planner.catalog(), *tracer_, tracker_},
          {planner.options().gpu == GpuDetail::Launches ? GpuView::Launches : GpuView::Calls,
           [this](it_own_thread thread) { return tracer_->visible_tid(thread); },
           [this](pid_t pid) { tracker_.give_up_gpu_agent(pid); }},
          sink, [this](pid_t pid, Handle handle) { return is_stale(pid, handle); }, meter_.costs()),
      java_(
          options_.java_agent, options_.java_rules,
          [this](pid_t pid) { return tracker_.probe_java_agent(pid); }, sink) {}

UprobeSource::~UprobeSource() {
  tracer_->stop_following();
  tracker_.release_all();
  attacher_.closer().finish();
}

Result<std::int64_t> UprobeSource::start(const std::function<bool()>& interrupted) {
  meter_.calibrate(linker_);
  if (meter_.costs().emulated_ns == 0) {
    sink_.accept(Warning{"overhead_unknown",
                         "infertrace could not probe itself to time a trap, so there is no estimate of the "
                         "overhead, and --budget has no effect"});
  }
  if (fleet_) {
    fleet_->start(interrupted);
  } else if (!options_.pids.empty()) {
    TRY(tracker_.add_running(options_.pids));
  }
  if (fleet_ || !options_.pids.empty()) {
    for (collect(); java_.busy() && !interrupted(); collect()) {
      std::this_thread::sleep_for(kAgentPoll);
    }
    await_gpu_agents(AgentPhase::Silent, interrupted);
    tracker_.settle();
  }
  tracer_->set_enabled(true);
  return start_ns_ = monotonic_ns();
}

bool UprobeSource::collect() {
  const std::int64_t now_ns = monotonic_ns();
  const bool more = process_batch();
  if (!more && std::exchange(needs_resynchronizing_, false)) {
    resynchronize();
  }
  const bool more_to_find = fleet_ && fleet_->advance(more);
  tracker_.settle();
  for (const pid_t pid : tracker_.take_new_jvms()) {
    java_.add(pid);
  }
  java_.advance();
  if (!more) {
    sink_.accept(Watermark{now_ns});
  }
  return more || more_to_find;
}

// A fleet lets go of dead processes by itself.
void UprobeSource::resynchronize() {
  if (fleet_) {
    fleet_->rescan();
    return;
  }
  for (const pid_t pid : tracker_.resynchronize()) {
    router_.end_process(pid);
  }
}

bool UprobeSource::is_quiet() const {
  return fleet_ && !options_.tracer.gpu && monotonic_ns() - latest_record_ns_ > kSecond;
}

SourceHealth UprobeSource::health() const {
  SourceHealth health{.processes = tracker_.size(),
                      .probes = linker_.probes(),
                      .hits = tracer_->hits().count,
                      .attach_failures = attacher_.failures(),
                      .vanished_processes = tracker_.vanished()};
  if (fleet_) {
    fleet_->add_to(health);
  }
  return health;
}

void UprobeSource::pause() {
  tracer_->set_enabled(false);
  stop_gpu_agents();
  while (process_batch()) {
  }
  tracker_.pause();
  if (fleet_) {
    fleet_->pause();
  }
  router_.interrupt();
}

std::int64_t UprobeSource::resume() {
  if (fleet_) {
    fleet_->resume();
  }
  tracker_.resume();
  for (const AgentPhase phase : {AgentPhase::Silent, AgentPhase::Stopped}) {
    await_gpu_agents(phase, [] { return false; });
  }
  tracer_->set_enabled(true);
  return start_ns_ = monotonic_ns();
}

void UprobeSource::pause_detail() {
  tracer_->set_with_operators(false);
  attacher_.set_with_operators(false);
  tracker_.refresh_all();
}

std::int64_t UprobeSource::resume_detail() {
  attacher_.set_with_operators(true);
  tracker_.refresh_all();
  tracer_->set_with_operators(true);
  return monotonic_ns();
}

std::int64_t UprobeSource::stop() {
  tracer_->set_enabled(false);
  const std::int64_t stop_ns = monotonic_ns();
  stop_gpu_agents();
  tracer_->stop_following();
  while (process_batch() && monotonic_ns() < stop_ns + (2 * kGpuPatienceNs)) {
  }
  tracker_.release_all();
  java_.finish();
  if (options_.tracer.gpu) {
    router_.finish_gpu();
    attacher_.gpu_routes().finish();
  }
  return stop_ns;
}

void UprobeSource::stop_gpu_agents() {
  if (options_.tracer.gpu) {
    tracker_.lower_semaphores();
    await_gpu_agents(AgentPhase::Collecting, [] { return false; });
  }
}

// Waits until no CUPTI agent is in `phase`.
void UprobeSource::await_gpu_agents(AgentPhase phase, const std::function<bool()>& interrupted) {
  const std::int64_t deadline_ns = monotonic_ns() + kGpuPatienceNs;
  std::vector<pid_t> pids = tracker_.gpu_agents();
  while (!pids.empty() && !interrupted() && monotonic_ns() < deadline_ns) {
    if (!process_batch()) {
      std::this_thread::sleep_for(kAgentPoll);
    }
    std::erase_if(pids,
                  [&](pid_t pid) { return router_.agent_phase(pid) != phase || !tracker_.observes(pid); });
  }
  for (const pid_t pid : phase == AgentPhase::Silent ? pids : std::vector<pid_t>()) {
    sink_.accept(Warning{
        "gpu_agent_failed",
        fmt::format("the CUPTI agent in process {} has not answered; its GPU work is seen once it does",
                    pid)});
  }
}

// Returns true if it stopped at the limit.
bool UprobeSource::process_gpu_batches(std::int64_t until_ns, std::size_t limit) {
  for (; options_.tracer.gpu && limit > 0; --limit, gpu_batch_.reset()) {
    gpu_batch_ = gpu_batch_ ? std::move(gpu_batch_) : tracer_->next_gpu_batch();
    if (!gpu_batch_ || gpu_batch_->sender.time_ns > until_ns) {
      break;
    }
    if (tracker_.observes(static_cast<pid_t>(gpu_batch_->sender.pid))) {
      router_.handle(*gpu_batch_);
    }
  }
  return limit == 0;
}

// A batch of GPU records waits for the calls and execs before it, and an exec or exit waits for such batches.
bool UprobeSource::process_batch() {
  const std::int64_t now_ns = monotonic_ns();
  std::int64_t reached_ns = 0;
  bool more = true;
  for (std::size_t left = kBatchRecords; left > 0; --left) {
    more = queue_.empty() && more ? tracer_->drain(queue_, RecordQueue::kReusedSlots) : more;
    if (fleet_ && left == kBatchRecords) {
      urgency_.note_lag(queue_.empty() ? 0 : now_ns - queue_.front().header.time_ns, now_ns);
    }
    if (queue_.empty()) {
      break;
    }
    reached_ns = latest_record_ns_ = queue_.front().header.time_ns;
    process(queue_.front());
    queue_.pop_front();
  }
  const bool is_behind = more || !queue_.empty();
  const bool gpu_is_behind = process_gpu_batches(is_behind ? reached_ns : now_ns, kGpuBatches);
  report_losses();
  return is_behind || gpu_is_behind;
}

void UprobeSource::process(const Record& record) {
  const it_header& header = record.header;
  const bool about_process = header.kind >= IT_RECORD_FORK;
  if (about_process) {
    process_gpu_batches(header.time_ns, SIZE_MAX);
  }
  if ((about_process && header.kind <= IT_RECORD_PROCESS_EXIT) || header.kind == IT_RECORD_THREAD_EXIT) {
    tracker_.handle(header);
  }
  if (fleet_ && !fleet_->handle(header)) {
    return;
  }
  const bool defines = header.kind == IT_RECORD_JAVA && !record.text.empty();
  if (about_process ||
      (tracker_.observes(static_cast<pid_t>(header.pid)) && (defines || header.time_ns >= start_ns_))) {
    router_.handle(record);
  }
}

void UprobeSource::report_losses() {
  const it_state state = tracer_->state();
  if (state.lost_call_records != reported_.lost_call_records) {
    sink_.accept(Loss{LossCause::RingFull, state.lost_call_records - reported_.lost_call_records});
  }
  if (state.lost_process_records != reported_.lost_process_records) {
    sink_.accept(Loss{LossCause::ProcessEvents, state.lost_process_records - reported_.lost_process_records});
    needs_resynchronizing_ = true;
  }
  if (state.lost_gpu_records != reported_.lost_gpu_records) {
    sink_.accept(Loss{LossCause::GpuRingFull, state.lost_gpu_records - reported_.lost_gpu_records});
  }
  reported_ = state;
  if (const auto overhead = meter_.take(); overhead && start_ns_ != 0) {
    sink_.accept(*overhead);
  }
}

// The first record in the queue is the one that asks.
bool UprobeSource::is_stale(pid_t pid, Handle handle) {
  if (queue_.size() < kRingRecords) {
    tracer_->drain(queue_, kRingRecords);
  }
  return std::ranges::any_of(queue_.after_front(), [&](const Record& record) {
    if (static_cast<pid_t>(record.header.pid) != pid) {
      return false;
    }
    const bool is_entry = record.header.kind == IT_RECORD_ENTRY || record.header.kind == IT_RECORD_MARK;
    const Probe* probe = is_entry ? sites_.function_at(record.header.site).probe : nullptr;
    return record.header.kind == IT_RECORD_EXEC ||
           (probe != nullptr && probe->role == Role::Release &&
            (handle.address == 0 || record.field(IT_HANDLE) == handle.address));
  });
}

}  // namespace infertrace
