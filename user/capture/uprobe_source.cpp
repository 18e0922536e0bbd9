#include "capture/uprobe_source.h"

#include <algorithm>

#include "base/clock.h"
#include "capture/guardian.h"

namespace infertrace {
namespace {

// Small enough that signals and timers are still served under a flood.
constexpr std::size_t kBatchRecords = 16384;
constexpr std::size_t kRingRecords = IT_RING_BYTES / sizeof(it_header);

}  // namespace

Result<std::unique_ptr<UprobeSource>> UprobeSource::create(std::vector<pid_t> pids, TracerOptions options,
                                                           Planner& planner, EventSink& sink) {
  auto tracer = TRY(BpfTracer::load(options));
  auto source = std::make_unique<UprobeSource>(std::move(tracer), options.follow_children, planner, sink);
  source->pids_ = std::move(pids);
  if (options.hold) {
    source->guardian_ = TRY(start_guardian(source->tracer_->holds_fd()));
  }
  return source;
}

UprobeSource::UprobeSource(std::unique_ptr<BpfTracer> tracer, bool follow_children, Planner& planner,
                           EventSink& sink)
    : tracer_(std::move(tracer)),
      sink_(sink),
      sites_(*tracer_),
      attacher_(*tracer_, sites_, planner, sink),
      tracker_(*tracer_, attacher_, sink, follow_children),
      router_(sites_, sink, [this](pid_t pid, Handle handle) { return is_stale(pid, handle); }) {}

UprobeSource::~UprobeSource() {
  tracer_->stop_following();
  tracker_.release_all();
  attacher_.closer().finish();
}

Result<std::int64_t> UprobeSource::start() {
  if (!pids_.empty()) {
    TRY(tracker_.add_running(pids_));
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
  if (!more) {
    sink_.accept(Watermark{now_ns});
  }
  return more;
}

std::int64_t UprobeSource::stop() {
  tracer_->set_enabled(false);
  const std::int64_t stop_ns = monotonic_ns();
  tracer_->stop_following();
  while (process_batch()) {
  }
  tracker_.release_all();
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
    if (about_process || (observed && record.header.time_ns >= start_ns_)) {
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
           (probe != nullptr && probe->role == Role::Release && record.field(IT_HANDLE) == handle.address);
  });
}

}  // namespace infertrace
