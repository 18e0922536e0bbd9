#include "analysis/gpu/gpu_timeline.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace infertrace {
namespace {

// CUPTI does not promise when it writes a record, so its progress is trusted only with a margin.
constexpr std::int64_t kMarginNs = 500 * kMillisecond;
// It withholds a buffer for as long as any record in it is incomplete.
constexpr std::int64_t kPatienceNs = 30 * kSecond;
// A kernel can seem to start before its launch.
constexpr std::int64_t kSkewNs = 50 * kMillisecond;
// A graph's size is not known, so an inference is over when its work has paused for this long.
constexpr std::int64_t kQuietNs = 500 * kMillisecond;
constexpr std::int64_t kUnwatchedMemoryNs = 2 * kSecond;
constexpr std::size_t kMaxHeld = 1U << 20;
constexpr std::size_t kMaxUnsettled = 1U << 17;

std::int64_t turn_of(const GpuRecord& record) {
  return record.start_ns + (record.kind == GpuKind::Call || record.kind == GpuKind::Wait ? 0 : kSkewNs);
}

}  // namespace

void GpuTimeline::end(const Call& inference) {
  const auto past = history_.end(inference.begin.id, inference.end_ns());
  if (!past) {
    return;
  }
  past->totals.duration_ns = inference.duration_ns;
  past->totals.failed = inference.failed();
  unsettled_.push_back(past);
  if (unsettled_.size() > kMaxUnsettled) {
    unsettled_.pop_front();
  }
}

void GpuTimeline::watch(std::shared_ptr<const ProcessDefined> process, const GpuWatch& watch) {
  finish();
  joiner_.emplace(std::move(process), watch, history_, output_);
  progress_ns_ = watch.view == GpuView::Device ? watch.time_ns : INT64_MAX;
}

void GpuTimeline::add(const std::vector<GpuRecord>& records) {
  held_.insert(held_.end(), records.begin(), records.end());
  if (held_.size() > kMaxHeld) {
    const auto quarter = held_.begin() + (kMaxHeld / 4);
    std::ranges::nth_element(held_, quarter, {}, turn_of);
    release(turn_of(*quarter));
  }
}

void GpuTimeline::release(std::int64_t horizon_ns) {
  const auto later = std::ranges::partition(held_, [&](const GpuRecord& each) {
                       return turn_of(each) <= horizon_ns;
                     }).begin();
  std::ranges::sort(held_.begin(), later, {}, [](const GpuRecord& each) {
    return std::tuple(turn_of(each), each.kind, each.correlation);
  });
  std::for_each(held_.begin(), later, [&](const GpuRecord& each) { joiner_->add(each); });
  held_.erase(held_.begin(), later);
}

void GpuTimeline::advance(std::int64_t now_ns) {
  if (!joiner_) {
    history_.forget_before(now_ns - kUnwatchedMemoryNs);
    std::erase_if(unsettled_, [&](const auto& each) { return each->end_ns < now_ns - kUnwatchedMemoryNs; });
    return;
  }
  const std::int64_t horizon_ns = std::clamp(progress_ns_, now_ns - kPatienceNs, now_ns) - kMarginNs;
  release(horizon_ns);
  joiner_->mark_watched(horizon_ns - kSkewNs);
  std::erase_if(unsettled_, [&](const auto& each) { return settle(*each, horizon_ns); });
  history_.forget_before(horizon_ns - kPatienceNs);
}

// A launch that is being captured into a graph is never answered.
bool GpuTimeline::settle(PastInference& inference, std::int64_t horizon_ns) {
  const std::int64_t quiet_ns = horizon_ns - std::max(inference.end_ns, inference.busy.until_ns());
  if (quiet_ns < (inference.unanswered_launches > 0 ? kPatienceNs : kQuietNs)) {
    return false;
  }
  report(inference);
  return true;
}

void GpuTimeline::report(PastInference& inference) {
  inference.is_settled = true;
  if (!joiner_->covers(inference)) {
    return;
  }
  GpuActivity& totals = inference.totals;
  totals.view = joiner_->view();
  totals.overhang_ns = totals.view == GpuView::Device && inference.unanswered_launches == 0
                           ? std::max<std::int64_t>(inference.busy.until_ns() - inference.end_ns, 0)
                           : kUnknownTime;
  output_.send(totals);
}

void GpuTimeline::finish() {
  if (!joiner_) {
    return;
  }
  release(INT64_MAX);
  joiner_->mark_watched(progress_ns_);
  for (const auto& inference : std::exchange(unsettled_, {})) {
    if (inference->end_ns <= progress_ns_) {
      report(*inference);
    }
  }
  joiner_->finish();
  joiner_.reset();
}

}  // namespace infertrace
