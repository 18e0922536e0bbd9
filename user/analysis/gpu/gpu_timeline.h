// Holds one process's GPU records until those before them have come, and each finished inference until its
// work has. Both waits are bounded, in time and in memory.
#pragma once

#include <optional>

#include "analysis/gpu/gpu_joiner.h"

namespace infertrace {

class GpuTimeline {
 public:
  explicit GpuTimeline(const GpuOutput& output) : output_(output) {}
  GpuTimeline(const GpuTimeline&) = delete;
  GpuTimeline& operator=(const GpuTimeline&) = delete;

  void begin(const Call& inference) { history_.begin(inference); }
  void end(const Call& inference);
  void drop(SpanId inference, std::int64_t time_ns) { history_.end(inference, time_ns); }

  void watch(std::shared_ptr<const ProcessDefined> process, const GpuWatch& watch);
  void add(const std::vector<GpuRecord>& records);
  void progress(std::int64_t time_ns) { progress_ns_ = time_ns; }
  // Every inference that began before `now_ns` is known.
  void advance(std::int64_t now_ns);
  // No more records will come for the present watch.
  void finish();

 private:
  void release(std::int64_t horizon_ns);
  // Returns false if it must wait longer.
  bool settle(PastInference& inference, std::int64_t horizon_ns);
  void report(PastInference& inference);

  const GpuOutput& output_;
  InferenceHistory history_;
  std::optional<GpuJoiner> joiner_;
  std::deque<GpuRecord> held_;
  std::deque<InferenceHistory::Pointer> unsettled_;
  std::int64_t progress_ns_ = 0;
};

}  // namespace infertrace
