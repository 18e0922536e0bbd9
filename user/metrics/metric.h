// The metrics, and their values at one moment, in terms that Prometheus and OTLP share.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "metrics/duration_buckets.h"
#include "model/event.h"

namespace infertrace {

enum class MetricType : std::uint8_t { Counter, Gauge, Histogram };

// The name is OTLP's. Prometheus's follows from it as in the OpenTelemetry Collector.
struct MetricInfo {
  std::string_view name;
  MetricType type;
  std::string_view unit;
  std::string_view help;
  std::string_view detail;  // a label of its own
};

struct MetricPoint {
  Labels labels;
  std::int64_t start_unix_ns = 0;
  double value = 0;
  std::shared_ptr<const DurationBuckets> buckets;
};

struct MetricFamily {
  const MetricInfo* metric = nullptr;
  std::vector<MetricPoint> points;
};

using MetricSnapshot = std::map<std::string_view, MetricFamily>;

namespace metric {

using enum MetricType;
// clang-format off
inline constexpr MetricInfo kInferences{"infertrace.inferences", Counter, "", "Finished inferences, errors included"};
inline constexpr MetricInfo kErrors{"infertrace.inference.errors", Counter, "", "Inferences that failed or threw"};
inline constexpr MetricInfo kDuration{"infertrace.inference.duration", Histogram, "s", "Latency of successful inferences"};
inline constexpr MetricInfo kItems{"infertrace.inference.items", Counter, "", "Sum of the known batch sizes of successful inferences"};
inline constexpr MetricInfo kUnknownBatches{"infertrace.inference.unknown_batches", Counter, "", "Successful inferences whose batch size is unknown"};
inline constexpr MetricInfo kInFlight{"infertrace.inferences.in_flight", Gauge, "", "Inferences that have begun and not ended"};
inline constexpr MetricInfo kOldest{"infertrace.inference.oldest_age", Gauge, "s", "Age of the oldest of those"};
inline constexpr MetricInfo kThreadTime{"infertrace.inference.thread", Counter, "s", "Time of successful inferences by the state of their thread", "state"};
inline constexpr MetricInfo kThrottled{"infertrace.inference.throttled", Counter, "s", "The part of the wait for a CPU that a cgroup's quota caused"};
inline constexpr MetricInfo kSwitches{"infertrace.inference.context_switches", Counter, "", "Context switches of that thread"};
inline constexpr MetricInfo kMajorFaults{"infertrace.inference.major_faults", Counter, "", "Its page faults that read from a disk"};
inline constexpr MetricInfo kTokens{"infertrace.tokens", Counter, "", "Tokens that a language model has taken in", "phase"};
inline constexpr MetricInfo kFirstToken{"gen_ai.server.time_to_first_token", Histogram, "s", "Time from the start of a prompt's prefill to its first token"};
inline constexpr MetricInfo kOutputToken{"gen_ai.server.time_per_output_token", Histogram, "s", "Each sequence's mean time for a token after the first"};
inline constexpr MetricInfo kRequest{"gen_ai.server.request.duration", Histogram, "s", "Time from the start of a prompt's prefill to its last token"};
inline constexpr MetricInfo kLoads{"infertrace.model.loads", Counter, "", "Model loads, errors included"};
inline constexpr MetricInfo kLoadErrors{"infertrace.model.load.errors", Counter, "", "Model loads that failed"};
inline constexpr MetricInfo kLoadTime{"infertrace.model.load", Counter, "s", "Time taken by successful model loads"};
inline constexpr MetricInfo kFunctionCalls{"infertrace.function.calls", Counter, "", "Finished calls of functions that --probe names"};
inline constexpr MetricInfo kFunctionErrors{"infertrace.function.errors", Counter, "", "Calls of those functions that threw"};
inline constexpr MetricInfo kFunctionDuration{"infertrace.function.duration", Histogram, "s", "Latency of the other calls"};

inline constexpr MetricInfo kGpuKernels{"infertrace.gpu.kernels", Counter, "", "Kernels that a model's inferences launched"};
inline constexpr MetricInfo kGpuBusy{"infertrace.gpu.busy", Counter, "s", "Time for which a GPU ran a model's work"};
inline constexpr MetricInfo kGpuWait{"infertrace.gpu.wait", Counter, "s", "Time for which a model's inferences waited for a GPU"};
inline constexpr MetricInfo kGpuCopied{"infertrace.gpu.copied", Counter, "By", "Bytes that a model's inferences copied", "direction"};
inline constexpr MetricInfo kDeviceBusy{"infertrace.gpu.device.busy", Counter, "s", "Time for which a GPU ran work of traced processes", "device"};
inline constexpr MetricInfo kDeviceUnattributed{"infertrace.gpu.device.unattributed", Counter, "s", "Time for which it ran work that is no inference's", "device"};
inline constexpr MetricInfo kDeviceMemory{"infertrace.gpu.device.memory", Gauge, "By", "GPU memory allocated and not freed since the trace began", "device"};

inline constexpr MetricInfo kBuild{"infertrace.build_info", Gauge, "", "Always 1", "version"};
inline constexpr MetricInfo kPaused{"infertrace.paused", Gauge, "", "1 while no call is counted, as when another session has the lock"};
inline constexpr MetricInfo kObserved{"infertrace.observed", Counter, "s", "Time for which calls were counted"};
inline constexpr MetricInfo kLost{"infertrace.lost_events", Counter, "", "Events that were lost, so that other figures are too low", "cause"};
inline constexpr MetricInfo kGaps{"infertrace.gap", Counter, "s", "Time for which a process could run a model that was not probed yet"};
inline constexpr MetricInfo kWarnings{"infertrace.warnings", Counter, "", "Distinct warnings in the log", "code"};
inline constexpr MetricInfo kFaults{"infertrace.faults", Counter, "", "Things that went wrong while tracing went on", "kind"};
inline constexpr MetricInfo kProcesses{"infertrace.traced_processes", Gauge, "", "Processes that are followed"};
inline constexpr MetricInfo kSharedFiles{"infertrace.probed_files", Gauge, "", "Files that are probed for every process"};
inline constexpr MetricInfo kProbes{"infertrace.probes", Gauge, "", "Probes that are in place"};
inline constexpr MetricInfo kHits{"infertrace.probe_hits", Counter, "", "Traps that processes have taken on those probes"};
inline constexpr MetricInfo kOverhead{"infertrace.overhead", Counter, "s", "Estimate of what those traps have cost them"};
inline constexpr MetricInfo kCpu{"infertrace.tracer.cpu", Counter, "s", "CPU time of the tracer itself"};
inline constexpr MetricInfo kMemory{"infertrace.tracer.memory", Gauge, "By", "Resident memory of the tracer"};
inline constexpr MetricInfo kLabelSets{"infertrace.label_sets", Gauge, "", "Label sets of models and functions that are kept"};
inline constexpr MetricInfo kOverflows{"infertrace.label_set_overflows", Counter, "", "Updates that went to the label set (other)"};
inline constexpr MetricInfo kSpansSent{"infertrace.otlp.spans_sent", Counter, "", "Spans that the collector took"};
inline constexpr MetricInfo kSpansDropped{"infertrace.otlp.spans_dropped", Counter, "", "Spans that were given up"};
// clang-format on

}  // namespace metric
}  // namespace infertrace
