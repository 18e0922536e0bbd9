// Turns events into the stream of calls. It reads no clock and no process, so the same events always give the
// same calls.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "analysis/call_sink.h"
#include "analysis/gpu/gpu_analyzer.h"
#include "analysis/inference_context.h"
#include "analysis/open_calls.h"
#include "analysis/sequences.h"
#include "analysis/warning_list.h"
#include "model/source.h"

namespace infertrace {

struct AnalysisOptions {
  RunInfo run;                               // with any one instant on both clocks
  std::size_t calls_per_checkpoint = 16384;  // at most
  std::function<bool()> has_enough;          // asked after each inference
  std::function<void(const Hint&)> on_hint;
  bool gpu = false;
  bool from_the_start = false;  // of the target
};

class Analyzer final : public EventSink {
 public:
  Analyzer(AnalysisOptions options, CallSink& sink);

  void accept(const Event& event) override;

  // From then on nothing more is counted, and time stands still.
  bool count_reached() const { return count_reached_ns_.has_value(); }
  bool has_open_calls() const { return !open_.empty(); }
  bool awaits_detail() const { return open_.awaits_detail(); }
  // Since the start.
  const Overhead& overhead() const { return overhead_; }
  const std::set<std::string>& probed() const { return probed_; }

 private:
  void on(ProcessDefined event);
  void on(const ProcessEnded& event);
  void on(const ModelDefined& event) { open_.define(event); }
  void on(const NameDefined& event) { open_.define(event); }
  void on(const StackDefined& event) { open_.define(event); }
  void on(const Hint& event) const { options_.on_hint(event); }
  void on(const Probing& event);
  void on(const SpanBegin& event);
  void on(const SpanEnd& event);
  void on(const SpanDropped& event);
  void on(const Loss& event) { sink_.note(event); }
  void on(const Overhead& event) { overhead_.add(event); }
  void on(const Gap& event);
  void on(const Warning& event);
  // Calls end in the order of their events, so only GPU records wait for a watermark.
  void on(const Watermark& event) { gpu_.advance(event.time_ns); }
  void on(const GpuWatch& event) { gpu_.of(event.process).watch(open_.process(event.process), event); }
  void on(const GpuRecords& event) { gpu_.of(event.process).add(event.records); }
  void on(const GpuProgress& event) { gpu_.of(event.process).progress(event.time_ns); }
  void on(const Control& event);

  void count_toward_checkpoint(std::int64_t time_ns);
  void checkpoint(CheckpointKind kind, std::int64_t time_ns);

  AnalysisOptions options_;
  CallSink& sink_;
  OpenCalls open_;
  InferenceContext context_{options_.from_the_start};
  Sequences sequences_{[this](const Generation& generation) { sink_.note(generation); }};
  GpuAnalyzer gpu_;
  std::optional<std::int64_t> checkpoint_ns_;  // empty before the start
  std::size_t calls_since_checkpoint_ = 0;
  std::optional<std::int64_t> paused_ns_;
  std::int64_t detail_from_ns_ = 0;
  std::int64_t detail_to_ns_ = INT64_MAX;
  bool has_inferences_ = false;
  Overhead overhead_;
  Overhead reported_overhead_;
  std::optional<std::int64_t> count_reached_ns_;
  WarningList warnings_;
  std::set<std::string> probed_;
};

}  // namespace infertrace
