// The metrics of a live trace, and their ways out: the Prometheus endpoint and OTLP.
#pragma once

#include "cli/options.h"
#include "metrics/metrics_server.h"
#include "metrics/otlp/exporter.h"
#include "model/source.h"

namespace infertrace {

class Exports {
 public:
  // Null if none is asked for. It starts no thread.
  static Result<std::unique_ptr<Exports>> open(const Options& options);
  explicit Exports(const Options& options)
      : metrics_(options.by.value_or(GroupBy::Container), options.metric_limits) {}

  void add_to(CallSinks& sinks);
  // Once the trace has started.
  Result<> start_serving();
  // Is also the sign of life that /healthz looks for.
  void note_health(const SourceHealth& health);
  void finish();

 private:
  void log_collector(const std::string& problem);

  MetricSink metrics_;
  std::atomic<std::int64_t> alive_ns_ = 0;
  std::optional<std::int64_t> complained_ns_;
  std::unique_ptr<OtlpExporter> otlp_;
  std::unique_ptr<MetricsServer> server_;
};

}  // namespace infertrace
