// Keeps a timeline for each process that runs inferences or uses a GPU.
#pragma once

#include "analysis/gpu/gpu_timeline.h"

namespace infertrace {

class GpuAnalyzer {
 public:
  explicit GpuAnalyzer(GpuOutput output) : output_(std::move(output)) {}
  GpuAnalyzer(const GpuAnalyzer&) = delete;
  GpuAnalyzer& operator=(const GpuAnalyzer&) = delete;

  GpuTimeline& of(ProcessId process) { return timelines_.try_emplace(process, output_).first->second; }
  void start_at(std::int64_t time_ns) { output_.start_ns = now_ns_ = time_ns; }
  void stop_at(std::int64_t time_ns) { output_.stop_ns = std::min(output_.stop_ns, time_ns); }
  void advance(std::int64_t now_ns);
  void drop(SpanId inference);
  void end_process(ProcessId process);
  void finish();

 private:
  GpuOutput output_;
  std::map<ProcessId, GpuTimeline> timelines_;
  std::int64_t now_ns_ = INT64_MAX;  // of the last advance
};

}  // namespace infertrace
