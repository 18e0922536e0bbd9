#include "analysis/inference_context.h"

#include <algorithm>
#include <cmath>

namespace infertrace {
namespace {

constexpr int kEarlyCalls = 3;

}  // namespace

// Starting afresh whenever none is open keeps the integral small, and so precise.
void InferenceContext::Process::change(std::int64_t by, std::int64_t time_ns) {
  time_ns = std::max(time_ns, changed_ns);
  open_ns = open == 0 ? 0 : open_ns + (static_cast<double>(open) * static_cast<double>(time_ns - changed_ns));
  changed_ns = time_ns;
  open += by;
}

void InferenceContext::begin(const Call& inference) {
  Process& process = processes_[inference.begin.process];
  process.change(1, inference.begin.time_ns);
  int& left =
      process.early_calls_left.try_emplace(inference.model, from_the_start_ ? kEarlyCalls : 0).first->second;
  open_[inference.begin.id] = {inference.begin.process, process.open_ns, left > 0};
  left = std::max(left - 1, 0);
}

void InferenceContext::end(Call& call) {
  if (call.begin.kind == SpanKind::Load && !call.failed()) {
    processes_[call.begin.process].early_calls_left[call.model] = kEarlyCalls;
  }
  const auto open =
      call.begin.kind == SpanKind::Inference ? open_.extract(call.begin.id) : decltype(open_)::node_type();
  if (open) {
    Process& process = processes_[call.begin.process];
    process.change(-1, call.end_ns());
    const double mean_open = (process.open_ns - open.mapped().open_ns) /
                             static_cast<double>(std::max<std::int64_t>(call.duration_ns, 1));
    call.circumstances.others_tenths = std::llround(10 * std::clamp<double>(mean_open - 1, 0, UINT16_MAX));
    call.circumstances.is_early = open.mapped().is_early;
  }
}

void InferenceContext::drop(SpanId span) {
  const auto open = open_.extract(span);
  if (const auto process = open ? processes_.find(open.mapped().process) : processes_.end();
      process != processes_.end()) {
    process->second.change(-1, 0);
  }
}

}  // namespace infertrace
