#include "metrics/otlp/exporter.h"

#include "base/clock.h"
#include "base/text.h"
#include "metrics/otlp/encoding.h"

namespace infertrace {

void OtlpExporter::start(const RunInfo& run) {
  run_id_ = run.id;
  unix_offset_ns_ = run.unix_ns - run.monotonic_ns;
  settings_.resource.insert({{"service.name", "infertrace"},
                             {"service.version", run.version},
                             {"service.instance.id", printable(run.host)},
                             {"host.name", printable(run.host)}});
  if (settings_.metrics) {
    const auto next = [this] {
      return Parcel{encode_metrics(settings_.resource, metrics_.snapshot(), unix_ns())};
    };
    metric_channel_.emplace(*settings_.metrics, Channel::Supply{settings_.metrics_period_ns, next, true});
  }
  if (settings_.traces) {
    span_channel_.emplace(*settings_.traces,
                          Channel::Supply{settings_.spans_period_ns, [this] { return next_spans(); }});
  }
}

void OtlpExporter::call(const Call& call) {
  if (!span_channel_ || call.begin.kind != SpanKind::Inference ||
      !settings_.spans.takes(run_id_, call.begin.id, call.duration_ns)) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (spans_.size() >= settings_.queued_spans) {
    ++overflowed_spans_;
    return;
  }
  spans_.push_back(encode_span(call, run_id_, unix_offset_ns_));
  if (spans_.size() == settings_.spans_per_request) {
    span_channel_->hurry();
  }
}

// The time of day may be set while an agent runs.
void OtlpExporter::checkpoint(const Checkpoint& /*checkpoint*/) {
  unix_offset_ns_ = unix_ns() - monotonic_ns();
}

std::optional<Parcel> OtlpExporter::next_spans() {
  std::vector<std::string> spans;
  for (const std::scoped_lock lock(mutex_); !spans_.empty() && spans.size() < settings_.spans_per_request;
       spans_.pop_front()) {
    spans.push_back(std::move(spans_.front()));
  }
  if (spans.empty()) {
    return std::nullopt;
  }
  return Parcel{encode_spans(settings_.resource, spans), spans.size(),
                spans.size() == settings_.spans_per_request};
}

void OtlpExporter::finish() {
  constexpr std::int64_t kPatienceNs = 3 * kSecond;
  for (std::optional<Channel>* channel : {&span_channel_, &metric_channel_}) {
    if (*channel) {
      (*channel)->close(monotonic_ns() + kPatienceNs);
    }
  }
  for (std::optional<Channel>* channel : {&span_channel_, &metric_channel_}) {
    if (*channel) {
      (*channel)->join();
    }
  }
}

ChannelCounts OtlpExporter::counts() const {
  ChannelCounts counts = span_channel_ ? span_channel_->counts() : ChannelCounts();
  const ChannelCounts of_metrics = metric_channel_ ? metric_channel_->counts() : ChannelCounts();
  counts.dropped_items += overflowed_spans_;
  counts.failed_requests += of_metrics.failed_requests;
  counts.problem = of_metrics.problem.empty() ? counts.problem : of_metrics.problem;
  return counts;
}

}  // namespace infertrace
