// OTLP's protobuf messages.
#pragma once

#include "analysis/call_sink.h"
#include "metrics/metric.h"

namespace infertrace {

std::string encode_metrics(const Labels& resource, const MetricSnapshot& snapshot, std::int64_t now_unix_ns);

// `unix_offset_ns` leads from the monotonic clock to the time of day.
std::string encode_span(const Call& call, std::uint64_t run_id, std::int64_t unix_offset_ns);
std::string encode_spans(const Labels& resource, const std::vector<std::string>& spans);

// How many points or spans a collector says it has refused, of a request that it took.
std::uint64_t rejected_in(std::string_view response);

}  // namespace infertrace
