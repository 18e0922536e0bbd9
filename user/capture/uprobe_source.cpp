#include "capture/uprobe_source.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "capture/guardian.h"

namespace infertrace {
namespace {

// Small enough that signals and timers are still served under a flood.
constexpr std::size_t kBatchRecords = 16384;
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
  return source;
}

UprobeSource::UprobeSource(std::unique_ptr<BpfTracer> tracer, SourceOptions options, Planner& planner,
                           EventSink& sink)
    : tracer_(std::move(tracer)),
      options_(std::move(options)),
      sink_(sink),
      sites_(*tracer_, planner.catalog()),
      attacher_(*tracer_, sites_, planner, sink),
      tracker_(*tracer_, attacher_, sink, options_.tracer.follow_children),
      router_(sites_, options_.java_rules, {planner.catalog(), *tracer_, tracker_}, sink,
              [this](pid_t pid, Handle handle) { return is_stale(pid, handle); }),
      java_(
          options_.java_agent, options_.java_rules,
          [this](pid_t pid) { return tracker_.probe_java_agent(pid); }, sink) {}

UprobeSource::~UprobeSource() {
  tracer_->stop_following();
  tracker_.release_all();
  attacher_.closer().finish();
}

Result<std::int64_t> UprobeSource::start(const std::function<bool()>& interrupted) {
  if (!options_.pids.empty()) {
    TRY(tracker_.add_running(options_.pids));
    for (collect(); java_.busy() && !interrupted(); collect()) {
      std::this_thread::sleep_for(kAgentPoll);
    }
  }
  tracer_->set_enabled(true);
  return start_ns_ = monotonic_ns();
}

bool UprobeSource::collect() {
  const std::int64_t now_ns = monotonic_ns();
  const bool more = process_batch();
  if (!more && std::exchange(needs_resynchronizing_, false)) {
    for (const pid_t pid : tracker_.resynchronize()) {
      router_.end_process(pid);
    }
  }
  tracker_.settle();
  for (const pid_t pid : tracker_.take_new_jvms()) {
    java_.add(pid);
  }
  java_.advance();
  if (!more) {
    sink_.accept(Watermark{now_ns});
  }
  return more;
}

void UprobeSource::pause() {
  tracer_->set_enabled(false);
  while (process_batch()) {
  }
  tracker_.pause();
  router_.interrupt();
}

std::int64_t UprobeSource::resume() {
  tracker_.resume();
  tracer_->set_enabled(true);
  return start_ns_ = monotonic_ns();
}

std::int64_t UprobeSource::stop() {
  tracer_->set_enabled(false);
  const std::int64_t stop_ns = monotonic_ns();
  tracer_->stop_following();
  while (process_batch()) {
  }
  tracker_.release_all();
  java_.finish();
  return stop_ns;
}

bool UprobeSource::process_batch() {
  const bool more = queue_.size() >= kBatchRecords || tracer_->drain(queue_, kBatchRecords);
  for (std::size_t left = kBatchRecords; left > 0 && !queue_.empty(); --left) {
    const Record record = std::move(queue_.front());
    queue_.pop_front();
    const bool about_process = record.header.kind >= IT_RECORD_FORK;
    if (about_process || record.header.kind == IT_RECORD_THREAD_EXIT) {
      tracker_.handle(record.header);
    }
    const bool observed = tracker_.observes(static_cast<pid_t>(record.header.pid));
    const bool defines = record.header.kind == IT_RECORD_JAVA && !record.text.empty();
    if (about_process || (observed && (defines || record.header.time_ns >= start_ns_))) {
      router_.handle(record);
    }
  }
  report_losses();
  return more || !queue_.empty();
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
  reported_ = state;
}

bool UprobeSource::is_stale(pid_t pid, Handle handle) {
  if (queue_.size() < kRingRecords) {
    tracer_->drain(queue_, kRingRecords);
  }
  return std::ranges::any_of(queue_, [&](const Record& record) {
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
