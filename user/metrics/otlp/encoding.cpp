#include "metrics/otlp/encoding.h"

#include <protozero/pbf_reader.hpp>

#include "analysis/call_selection.h"
#include "base/proto_writer.h"
#include "base/text.h"

namespace infertrace {
namespace {

// Field numbers of opentelemetry-proto.
struct Request {
  enum : std::uint8_t { Resources = 1 };
};
struct ResourceBlock {
  enum : std::uint8_t { Resource = 1, Scopes };
};
struct Resource {
  enum : std::uint8_t { Attributes = 1 };
};
struct ScopeBlock {
  enum : std::uint8_t { Scope = 1, Items };
};
struct Scope {
  enum : std::uint8_t { Name = 1 };
};
struct KeyValue {
  enum : std::uint8_t { Key = 1, Value };
};
struct AnyValue {
  enum : std::uint8_t { Text = 1, Integer = 3 };
};
struct MetricBlock {
  enum : std::uint8_t { Name = 1, Help, Unit, Gauge = 5, Sum = 7, Histogram = 10 };
};
struct Data {
  enum : std::uint8_t { Points = 1, Temporality, Monotonic };
};
struct NumberPoint {
  enum : std::uint8_t { Start = 2, Time, Real, Attributes = 7 };
};
struct HistogramPoint {
  enum : std::uint8_t { Attributes = 1, Start, Time, Count, Sum, Scale, Positive = 8, Min = 12, Max };
};
struct Buckets {
  enum : std::uint8_t { Offset = 1, Counts };
};
struct Span {
  enum : std::uint8_t { TraceId = 1, Id, Name = 5, Kind, Start, End, Attributes, Status = 15 };
};
struct Status {
  enum : std::uint8_t { Message = 2, Code };
};
struct Response {
  enum : std::uint8_t { PartialSuccess = 1 };
};
struct PartialSuccess {
  enum : std::uint8_t { Rejected = 1 };
};

constexpr int kCumulative = 2;
constexpr int kInternalSpan = 1;
constexpr int kErrorStatus = 2;

ProtoWriter attribute(std::string_view key, std::string_view text) {
  return ProtoWriter()
      .text(KeyValue::Key, key)
      .message(KeyValue::Value, ProtoWriter().text(AnyValue::Text, text));
}

ProtoWriter attribute(std::string_view key, std::int64_t number) {
  return ProtoWriter()
      .text(KeyValue::Key, key)
      .message(KeyValue::Value, ProtoWriter().number(AnyValue::Integer, number));
}

ProtoWriter attributes(std::uint32_t field, const Labels& labels) {
  ProtoWriter out;
  for (const auto& [key, value] : labels) {
    out.message(field, attribute(key, value));
  }
  return out;
}

std::string request(const Labels& resource, const std::vector<std::string>& items) {
  ProtoWriter scope;
  scope.message(ScopeBlock::Scope, ProtoWriter().text(Scope::Name, "infertrace"));
  for (const std::string& item : items) {
    scope.text(ScopeBlock::Items, item);
  }
  ProtoWriter block;
  block.message(ResourceBlock::Resource, attributes(Resource::Attributes, resource))
      .message(ResourceBlock::Scopes, scope);
  return ProtoWriter().message(Request::Resources, block).bytes();
}

ProtoWriter encode_point(const MetricPoint& point, std::int64_t now_unix_ns) {
  if (!point.buckets) {
    return attributes(NumberPoint::Attributes, point.labels)
        .fixed(NumberPoint::Start, point.start_unix_ns)
        .fixed(NumberPoint::Time, now_unix_ns)
        .real(NumberPoint::Real, point.value);
  }
  const DurationBuckets& buckets = *point.buckets;
  ProtoWriter positive;
  positive.number(Buckets::Offset, protozero::encode_zigzag32(buckets.offset()));
  for (const std::uint64_t count : buckets.exponential()) {
    positive.number(Buckets::Counts, count);
  }
  ProtoWriter out = attributes(HistogramPoint::Attributes, point.labels);
  out.fixed(HistogramPoint::Start, point.start_unix_ns)
      .fixed(HistogramPoint::Time, now_unix_ns)
      .fixed(HistogramPoint::Count, buckets.count())
      .real(HistogramPoint::Sum, buckets.sum_s())
      .number(HistogramPoint::Scale, protozero::encode_zigzag32(buckets.scale()))
      .message(HistogramPoint::Positive, positive);
  if (buckets.count() > 0) {
    out.real(HistogramPoint::Min, buckets.min_s()).real(HistogramPoint::Max, buckets.max_s());
  }
  return out;
}

std::string encode_family(const MetricFamily& family, std::int64_t now_unix_ns) {
  const MetricInfo& metric = *family.metric;
  ProtoWriter data;
  for (const MetricPoint& point : family.points) {
    data.message(Data::Points, encode_point(point, now_unix_ns));
  }
  if (metric.type != MetricType::Gauge) {
    data.number(Data::Temporality, kCumulative);
  }
  if (metric.type == MetricType::Counter) {
    data.number(Data::Monotonic, true);
  }
  const auto field = metric.type == MetricType::Gauge     ? MetricBlock::Gauge
                     : metric.type == MetricType::Counter ? MetricBlock::Sum
                                                          : MetricBlock::Histogram;
  return ProtoWriter()
      .text(MetricBlock::Name, metric.name)
      .text(MetricBlock::Help, metric.help)
      .text(MetricBlock::Unit, metric.unit)
      .message(field, data)
      .bytes();
}

std::string bytes_of(std::uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// Under the names of the semantic conventions, where those have one.
Labels span_labels(const Call& call) {
  static const Labels kNames = {{"container", "container.id"},
                                {"pod", "k8s.pod.name"},
                                {"pod_uid", "k8s.pod.uid"},
                                {"namespace", "k8s.namespace.name"},
                                {"unit", "systemd.unit"}};
  Labels labels = {{"infertrace.runtime", call.model->runtime},
                   {"infertrace.model", call.model->name},
                   {"infertrace.function", *call.name},
                   {"infertrace.timing", std::string(name_of(call.timing))},
                   {"process.executable.name", call.process->name}};
  for (const auto& [name, value] : call.process->labels) {
    if (kNames.contains(name)) {
      labels[kNames.at(name)] = value;
    }
  }
  if (call.begin.input_shape) {
    labels["infertrace.input_shape"] = shape_text(*call.begin.input_shape);
  }
  for (auto& [name, value] : labels) {
    value = printable(value);
  }
  return labels;
}

}  // namespace

std::string encode_metrics(const Labels& resource, const MetricSnapshot& snapshot, std::int64_t now_unix_ns) {
  std::vector<std::string> items;
  for (const auto& [name, family] : snapshot) {
    items.push_back(encode_family(family, now_unix_ns));
  }
  return request(resource, items);
}

std::string encode_span(const Call& call, std::uint64_t run_id, std::int64_t unix_offset_ns) {
  const std::uint64_t id = CallSelection::scramble(run_id + call.begin.id);
  ProtoWriter span = attributes(Span::Attributes, span_labels(call));
  span.text(Span::TraceId, bytes_of(run_id) + bytes_of(CallSelection::scramble(id)))
      .text(Span::Id, bytes_of(id))
      .text(Span::Name, "inference " + printable(call.model->name))
      .number(Span::Kind, kInternalSpan)
      .fixed(Span::Start, call.begin.time_ns + unix_offset_ns)
      .fixed(Span::End, call.end_ns() + unix_offset_ns)
      .message(Span::Attributes, attribute("process.pid", call.process->pid))
      .message(Span::Attributes, attribute("thread.id", call.begin.tid));
  if (call.begin.batch) {
    span.message(Span::Attributes, attribute("infertrace.batch", *call.begin.batch));
  }
  if (call.times) {
    span.message(Span::Attributes, attribute("infertrace.on_cpu_ns", call.times->on_cpu_ns))
        .message(Span::Attributes, attribute("infertrace.run_queue_ns", call.times->run_queue_ns))
        .message(Span::Attributes, attribute("infertrace.blocked_ns", call.blocked_ns()));
  }
  if (call.failed()) {
    span.message(
        Span::Status,
        ProtoWriter().text(Status::Message, name_of(call.outcome)).number(Status::Code, kErrorStatus));
  }
  return span.bytes();
}

std::string encode_spans(const Labels& resource, const std::vector<std::string>& spans) {
  return request(resource, spans);
}

std::uint64_t rejected_in(std::string_view response) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_reader outer(response.data(), response.size());
    if (!outer.next(Response::PartialSuccess, pbf_wire_type::length_delimited)) {
      return 0;
    }
    protozero::pbf_reader inner = outer.get_message();
    return inner.next(PartialSuccess::Rejected, pbf_wire_type::varint) ? inner.get_uint64() : 0;
  } catch (const protozero::exception&) {
    return 0;
  }
}

}  // namespace infertrace
