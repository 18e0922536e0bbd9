// Turns the stream of calls into metrics, which any thread may read.
#pragma once

#include <mutex>
#include <tuple>

#include "analysis/call_sink.h"
#include "metrics/metric_store.h"

namespace infertrace {

class MetricSink final : public CallSink {
 public:
  MetricSink(GroupBy by, StoreLimits limits) : by_(by), store_(limits) {}

  void start(const RunInfo& run) override;
  void call(const Call& call) override;
  void gpu(const GpuActivity& activity) override;
  void note(const Note& note) override;
  void checkpoint(const Checkpoint& checkpoint) override;

  // For the tracer's own health.
  void set(const MetricInfo& metric, double value, std::string_view detail = "");
  MetricSnapshot snapshot() const;

 private:
  // Whose figures they are. With neither a model nor a function, they are a device's.
  struct Subject {
    const ProcessDefined& process;
    const ModelDefined* model = nullptr;
    const std::string* function = nullptr;
    Timing timing = Timing::Complete;
  };
  using Key = std::tuple<ProcessId, const ModelDefined*, const std::string*, Timing>;

  struct DeviceMemory {
    std::shared_ptr<const ProcessDefined> process;
    std::map<std::int64_t, std::int64_t> bytes;
  };

  Labels labels_of(const Subject& subject) const;
  Series& series_of(const Subject& subject);
  void add_inference(const Call& call);
  void add_generation(const Generation& generation);
  void add_device_work(const GpuActivity& activity);
  void set_gauges(const Checkpoint& checkpoint);

  GroupBy by_;
  mutable std::mutex mutex_;
  MetricStore store_;
  std::map<Key, Series*> known_;
  std::map<ProcessId, DeviceMemory> memory_;
  std::int64_t now_ns_ = 0;
};

}  // namespace infertrace
