// Where and how OTLP is sent, from --otlp and the OTEL_* variables.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/call_selection.h"
#include "base/result.h"
#include "model/event.h"

namespace infertrace {

struct Endpoint {
  std::string url;
  std::vector<std::string> headers;  // "NAME: VALUE"
  std::int64_t timeout_ns = 0;
  bool gzip = false;
  // Paths, or empty.
  std::string certificate;
  std::string client_certificate;
  std::string client_key;

  // Without a password or a query, either of which may be a secret.
  std::string shown_url() const;
};

struct OtlpSettings {
  std::optional<Endpoint> metrics;
  std::optional<Endpoint> traces;
  Labels resource;
  std::int64_t metrics_period_ns = 0;
  std::int64_t spans_period_ns = 0;
  std::size_t queued_spans = 0;
  std::size_t spans_per_request = 0;
  CallSelection spans;
};

// Empty for a variable that is not set.
using Environment = std::function<std::string(const std::string&)>;

// `url` may be empty. With neither it nor a variable, both endpoints are.
Result<OtlpSettings> read_otlp_settings(const std::string& url, const Environment& environment);

}  // namespace infertrace
