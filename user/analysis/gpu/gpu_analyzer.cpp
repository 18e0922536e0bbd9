#include "analysis/gpu/gpu_analyzer.h"

#include "base/clock.h"

namespace infertrace {

void GpuAnalyzer::advance(std::int64_t now_ns) {
  constexpr std::int64_t kPeriodNs = 100 * kMillisecond;
  if (now_ns - kPeriodNs < now_ns_) {
    return;
  }
  now_ns_ = now_ns;
  for (auto& [process, timeline] : timelines_) {
    timeline.advance(now_ns);
  }
}

void GpuAnalyzer::drop(SpanId inference) {
  for (auto& [process, timeline] : timelines_) {
    timeline.drop(inference, now_ns_);
  }
}

void GpuAnalyzer::end_process(ProcessId process) {
  if (const auto node = timelines_.extract(process)) {
    node.mapped().finish();
  }
}

void GpuAnalyzer::finish() {
  for (auto& [process, timeline] : timelines_) {
    timeline.finish();
  }
}

}  // namespace infertrace
