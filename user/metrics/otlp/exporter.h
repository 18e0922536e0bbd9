// Sends the metrics, and the chosen inferences as spans, to an OpenTelemetry collector.
#pragma once

#include <deque>

#include "metrics/metric_sink.h"
#include "metrics/otlp/channel.h"

namespace infertrace {

class OtlpExporter final : public CallSink {
 public:
  OtlpExporter(OtlpSettings settings, const MetricSink& metrics)
      : settings_(std::move(settings)), metrics_(metrics) {}

  void start(const RunInfo& run) override;
  void call(const Call& call) override;
  void gpu(const GpuActivity& /*activity*/) override {}
  void note(const Note& /*note*/) override {}
  void checkpoint(const Checkpoint& checkpoint) override;

  // Sends what is left, within a few seconds.
  void finish();
  // The items are spans.
  ChannelCounts counts() const;

 private:
  std::optional<Parcel> next_spans();

  OtlpSettings settings_;
  const MetricSink& metrics_;
  std::uint64_t run_id_ = 0;
  std::int64_t unix_offset_ns_ = 0;
  std::mutex mutex_;
  std::deque<std::string> spans_;
  std::uint64_t overflowed_spans_ = 0;
  // Last, so that their threads end first.
  std::optional<Channel> metric_channel_;
  std::optional<Channel> span_channel_;
};

}  // namespace infertrace
