#include "metrics/metric_sink.h"

#include "base/clock.h"
#include "base/text.h"

namespace infertrace {
namespace {

using namespace metric;

double seconds(std::int64_t duration_ns) {
  return static_cast<double>(duration_ns) / kSecond;
}

// Both formats demand UTF-8, and a backend may refuse a whole scrape for one long value.
std::string label_text(std::string_view text) {
  constexpr std::size_t kWidest = 200;
  return shorten(printable(text), kWidest);
}

}  // namespace

Labels MetricSink::labels_of(const Subject& subject) const {
  Labels labels = by_ == GroupBy::Process || by_ == GroupBy::Container ? subject.process.labels : Labels();
  if (by_ != GroupBy::Model) {
    labels["host"] = subject.process.host;
  }
  if (by_ == GroupBy::Process) {
    labels["pid"] = std::to_string(subject.process.pid);
    labels["process"] = subject.process.name;
  }
  if (subject.model != nullptr) {
    labels["runtime"] = subject.model->runtime;
    // A placeholder's number is as good as a pid, and means nothing on another host.
    labels["model"] = subject.model->source == ModelSource::Placeholder && subject.model->name != "(other)"
                          ? "(unnamed)"
                          : subject.model->name;
  } else if (subject.function != nullptr) {
    labels["function"] = *subject.function;
  }
  if (subject.timing != Timing::Complete) {
    labels["timing"] = name_of(subject.timing);
  }
  for (auto& [name, value] : labels) {
    value = label_text(value);
  }
  return labels;
}

// A counter is there as zero from a model's load on, so that the first error shows as an increase.
Series& MetricSink::series_of(const Subject& subject) {
  const Key key{subject.process.id, subject.model, subject.function, subject.timing};
  const auto known = known_.find(key);
  Series* series = known != known_.end() ? known->second : nullptr;
  if (series == nullptr) {
    const Labels labels = labels_of(subject);
    series = store_.find_or_add(labels);
    series = series != nullptr ? known_[key] = series : &store_.overflow(labels);
    if (subject.model != nullptr) {
      for (const MetricInfo* each : {&kInferences, &kErrors, &kItems, &kUnknownBatches, &kInFlight, &kOldest,
                                     &kLoads, &kLoadErrors, &kLoadTime}) {
        series->value(*each);
      }
      series->buckets(kDuration);
    }
  }
  series->used_ns = now_ns_;
  return *series;
}

void MetricSink::start(const RunInfo& run) {
  now_ns_ = run.monotonic_ns;
  set(kBuild, 1, run.version);
  set(kPaused, 0);
  const std::scoped_lock lock(mutex_);
  // So that the first of each shows as an increase.
  for (int cause = 0; cause <= static_cast<int>(LossCause::GpuMalformed); ++cause) {
    store_.own().value(kLost, name_of(static_cast<LossCause>(cause)));
  }
  store_.own().value(kGaps);
  store_.own().value(kOverhead);
}

void MetricSink::call(const Call& call) {
  if (call.is_detail()) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (call.begin.kind == SpanKind::Inference) {
    add_inference(call);
  } else if (call.begin.kind == SpanKind::Load) {
    Series& series = series_of({*call.process, call.model});
    ++series.value(kLoads);
    call.failed() ? ++series.value(kLoadErrors) : series.value(kLoadTime) += seconds(call.duration_ns);
  } else {
    Series& series = series_of({*call.process, nullptr, call.name, call.timing});
    ++series.value(kFunctionCalls);
    series.value(kFunctionErrors) += call.failed() ? 1 : 0;
    if (!call.failed()) {
      series.buckets(kFunctionDuration).add(call.duration_ns);
    }
  }
}

void MetricSink::add_inference(const Call& call) {
  Series& series = series_of({*call.process, call.model, nullptr, call.timing});
  ++series.value(kInferences);
  if (call.failed()) {
    ++series.value(kErrors);
    return;
  }
  series.buckets(kDuration).add(call.duration_ns);
  series.value(call.begin.batch ? kItems : kUnknownBatches) +=
      static_cast<double>(call.begin.batch.value_or(1));
  if (call.times) {
    series.value(kThreadTime, "on_cpu") += seconds(call.times->on_cpu_ns);
    series.value(kThreadTime, "run_queue") += seconds(call.times->run_queue_ns);
    series.value(kThreadTime, "blocked") += seconds(call.blocked_ns());
    series.value(kThrottled) += seconds(call.times->throttled_ns);
    series.value(kSwitches) += static_cast<double>(call.times->switches);
    series.value(kMajorFaults) += static_cast<double>(call.times->major_faults);
  }
  for (const auto& [phase, count] : {std::pair("prefill", call.tokens.prefill),
                                     {"decode", call.tokens.decode},
                                     {"unknown", call.tokens.unknown}}) {
    if (count > 0) {
      series.value(kTokens, phase) += static_cast<double>(count);
    }
  }
}

void MetricSink::add_generation(const Generation& generation) {
  Series& series = series_of({*generation.process, generation.model});
  if (generation.prompt_tokens > 0) {
    series.buckets(kFirstToken).add(generation.first_token_ns);
    series.buckets(kRequest).add(generation.first_token_ns + generation.later_ns);
  }
  if (generation.later_tokens > 0) {
    series.buckets(kOutputToken).add(generation.later_ns / generation.later_tokens);
  }
}

// Without the agent only waits and copies are known, and the other metrics are absent, not zero.
void MetricSink::gpu(const GpuActivity& activity) {
  const std::scoped_lock lock(mutex_);
  if (activity.has_device()) {
    add_device_work(activity);
  }
  if (activity.owner != GpuOwner::Caller || activity.kind == GpuKind::Inference ||
      activity.model == nullptr) {
    return;
  }
  Series& series = series_of({*activity.process, activity.model});
  series.value(kGpuWait) += seconds(activity.wait_ns);
  if (activity.view == GpuView::Device) {
    series.value(kGpuKernels) += activity.kind == GpuKind::Kernel ? 1 : 0;
    series.value(kGpuBusy) += seconds(activity.owner_busy_ns);
  }
  if (activity.is_copy() && !activity.failed && activity.bytes != kUnknownBytes) {
    series.value(kGpuCopied, name_of(activity.direction)) += static_cast<double>(activity.bytes);
  }
}

void MetricSink::add_device_work(const GpuActivity& activity) {
  Series& series = series_of({*activity.process});
  const std::string device = std::to_string(activity.device);
  const bool is_attributed = activity.owner == GpuOwner::Caller || activity.owner == GpuOwner::LeftOut;
  series.value(kDeviceBusy, device) += seconds(activity.busy_ns);
  series.value(kDeviceUnattributed, device) += is_attributed ? 0 : seconds(activity.owner_busy_ns);
  if (!activity.runs_on_device()) {
    memory_.try_emplace(activity.process->id, activity.process).first->second.bytes[activity.device] =
        activity.memory_bytes;
  }
}

void MetricSink::note(const Note& note) {
  const std::scoped_lock lock(mutex_);
  if (const auto* loss = std::get_if<Loss>(&note)) {
    store_.own().value(kLost, name_of(loss->cause)) += static_cast<double>(loss->count);
  } else if (const auto* gap = std::get_if<Gap>(&note)) {
    store_.own().value(kGaps) += seconds(gap->end_ns - gap->start_ns);
  } else if (const auto* warning = std::get_if<Warning>(&note)) {
    ++store_.own().value(kWarnings, warning->code);
  } else if (const auto* generation = std::get_if<Generation>(&note)) {
    add_generation(*generation);
  } else if (const auto* overhead = std::get_if<Overhead>(&note)) {
    store_.own().value(kOverhead) += seconds(overhead->cost_ns);
  } else if (const auto* ended = std::get_if<ProcessEnded>(&note)) {
    const auto first_of = [&](ProcessId id) {
      return known_.lower_bound({id, nullptr, nullptr, Timing::Complete});
    };
    known_.erase(first_of(ended->id), first_of(ended->id + 1));
    memory_.erase(ended->id);
  }
}

void MetricSink::checkpoint(const Checkpoint& checkpoint) {
  const std::scoped_lock lock(mutex_);
  now_ns_ = checkpoint.to_ns;
  store_.own().value(kPaused) = checkpoint.observed ? 0 : 1;
  store_.own().value(kObserved) += checkpoint.observed ? seconds(checkpoint.to_ns - checkpoint.from_ns) : 0;
  set_gauges(checkpoint);
  if (store_.expire(now_ns_)) {
    known_.clear();
  }
}

void MetricSink::set_gauges(const Checkpoint& checkpoint) {
  store_.reset(kInFlight);
  store_.reset(kOldest);
  for (const Call& call : checkpoint.in_flight) {
    if (call.begin.kind == SpanKind::Inference) {
      Series& series = series_of({*call.process, call.model});
      ++series.value(kInFlight);
      double& oldest_s = series.value(kOldest);
      oldest_s = std::max(oldest_s, seconds(now_ns_ - call.begin.time_ns));
    }
  }
  store_.reset(kDeviceMemory);
  for (const auto& [id, memory] : memory_) {
    for (const auto& [device, bytes] : memory.bytes) {
      series_of({*memory.process}).value(kDeviceMemory, std::to_string(device)) += static_cast<double>(bytes);
    }
  }
}

void MetricSink::set(const MetricInfo& metric, double value, std::string_view detail) {
  const std::scoped_lock lock(mutex_);
  store_.own().value(metric, detail) = value;
}

MetricSnapshot MetricSink::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return store_.snapshot();
}

}  // namespace infertrace
