#include "metrics/otlp/settings.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

struct Variable {
  std::string name;
  std::string value;

  bool is(const char* word) const { return ::strcasecmp(value.c_str(), word) == 0; }
  tl::unexpected<Error> wrong(std::string hint) const {
    return fail(fmt::format("{} cannot be '{}'", name, value), std::move(hint), ErrorKind::Usage);
  }
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string percent_decoded(std::string_view text) {
  constexpr int kHex = 16;
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' && at + 2 < text.size()
                          ? parse_integer<std::uint8_t>(text.substr(at + 1, 2), kHex)
                          : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at];
    at += byte ? 2 : 0;
  }
  return decoded;
}

// The error does not quote the value, which may hold a password.
Result<Labels> pairs_in(const Variable& variable) {
  Labels pairs;
  for (const std::string_view pair : split(variable.value, ',')) {
    const std::size_t sign = pair.find('=');
    const std::string decoded = percent_decoded(pair);
    if (sign == std::string_view::npos || trimmed(pair.substr(0, sign)).empty() ||
        printable(decoded) != decoded) {
      return fail(variable.name + " is not a list of names and printable values",
                  "write it like name=value,other=value", ErrorKind::Usage);
    }
    pairs[std::string(trimmed(pair.substr(0, sign)))] = percent_decoded(trimmed(pair.substr(sign + 1)));
  }
  return pairs;
}

Result<std::int64_t> number_in(const Variable& variable, std::int32_t otherwise) {
  const auto number = variable.value.empty() ? otherwise : parse_integer<std::int32_t>(variable.value);
  if (!number || *number <= 0) {
    return variable.wrong("give a whole number from 1 up; times are in milliseconds");
  }
  return *number;
}

Result<std::string> file_in(const Variable& variable) {
  if (const auto opened = open_regular_file(variable.value); !opened && !variable.value.empty()) {
    return fail(fmt::format("{}: {}", variable.name, opened.error().message),
                "give it the path of a PEM file", ErrorKind::Usage);
  }
  return variable.value;
}

class Reader {
 public:
  explicit Reader(const Environment& environment) : environment_(environment) {}

  Variable get(const std::string& name) const { return {name, environment_(name)}; }

  // A signal's own variable comes before the common one.
  Variable get(std::string_view signal, std::string_view key) const {
    const Variable own = get(fmt::format("OTEL_EXPORTER_OTLP_{}_{}", signal, key));
    return own.value.empty() ? get(fmt::format("OTEL_EXPORTER_OTLP_{}", key)) : own;
  }

  Result<std::optional<Endpoint>> endpoint(const std::string& url, std::string_view signal,
                                           std::string_view path) const {
    const Variable place = url.empty() ? get(signal, "ENDPOINT") : Variable{"--otlp", url};
    if (place.value.empty() || get(fmt::format("OTEL_{}_EXPORTER", signal)).is("none") ||
        get("OTEL_SDK_DISABLED").is("true")) {
      return std::optional<Endpoint>();
    }
    Endpoint endpoint{place.value};
    const std::size_t host_at = place.value.find("://") + 3;
    if (!(place.value.starts_with("http://") || place.value.starts_with("https://")) ||
        host_at >= place.value.size() || place.value.find(' ') != std::string::npos) {
      return Variable{place.name, endpoint.shown_url()}.wrong(
          "give the collector's address for OTLP over HTTP, such as http://localhost:4318");
    }
    if (place.name.find(signal) == std::string::npos) {
      endpoint.url.resize(endpoint.url.find_last_not_of('/') + 1);
      endpoint.url += path;
    }
    TRY(read_details(signal, endpoint));
    return std::optional(endpoint);
  }

  Result<CallSelection> sampler() const {
    constexpr std::uint64_t kOneIn = 100;
    const Variable name = get("OTEL_TRACES_SAMPLER");
    const Variable argument = get("OTEL_TRACES_SAMPLER_ARG");
    if (name.value.empty() || name.value.ends_with("always_on") || name.value.ends_with("always_off")) {
      return CallSelection{.enabled = !name.value.ends_with("off"),
                           .one_in = name.value.empty() ? kOneIn : 1};
    }
    if (!name.value.ends_with("traceidratio")) {
      return name.wrong("use always_on, always_off or traceidratio");
    }
    double ratio = 1;
    const char* end = argument.value.data() + argument.value.size();
    if (std::from_chars(argument.value.data(), end, ratio).ptr != end || std::isnan(ratio) || ratio < 0 ||
        ratio > 1) {
      return argument.wrong("give a ratio from 0 to 1");
    }
    return CallSelection{.enabled = ratio > 0,
                         .one_in = static_cast<std::uint64_t>(std::llround(1 / std::max(ratio, 1e-15)))};
  }

 private:
  Result<> read_details(std::string_view signal, Endpoint& endpoint) const {
    constexpr std::int32_t kTimeoutMs = 10'000;
    if (const Variable protocol = get(signal, "PROTOCOL");
        !protocol.value.empty() && !protocol.is("http/protobuf")) {
      return protocol.wrong("infertrace sends http/protobuf, which collectors take on port 4318");
    }
    const Variable compression = get(signal, "COMPRESSION");
    if (!compression.value.empty() && !compression.is("gzip") && !compression.is("none")) {
      return compression.wrong("use gzip or none");
    }
    endpoint.gzip = compression.is("gzip");
    for (const auto& [name, value] : TRY(pairs_in(get(signal, "HEADERS")))) {
      endpoint.headers.push_back(fmt::format("{}: {}", name, value));
    }
    endpoint.timeout_ns = TRY(number_in(get(signal, "TIMEOUT"), kTimeoutMs)) * kMillisecond;
    endpoint.certificate = TRY(file_in(get(signal, "CERTIFICATE")));
    endpoint.client_certificate = TRY(file_in(get(signal, "CLIENT_CERTIFICATE")));
    endpoint.client_key = TRY(file_in(get(signal, "CLIENT_KEY")));
    return {};
  }

  const Environment& environment_;
};

}  // namespace

std::string Endpoint::shown_url() const {
  std::string shown = url.substr(0, url.find('?'));
  const std::size_t scheme_end = shown.find("://");
  const std::size_t host_at = scheme_end != std::string::npos ? scheme_end + 3 : 0;
  const std::size_t sign = shown.rfind('@');
  return sign != std::string::npos && sign >= host_at ? shown.erase(host_at, sign + 1 - host_at) : shown;
}

// The defaults are the specification's.
Result<OtlpSettings> read_otlp_settings(const std::string& url, const Environment& environment) {
  const Reader reader(environment);
  OtlpSettings settings{TRY(reader.endpoint(url, "METRICS", "/v1/metrics")),
                        TRY(reader.endpoint(url, "TRACES", "/v1/traces"))};
  if (!settings.metrics && !settings.traces) {
    return settings;
  }
  const Variable temporality = reader.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");
  if (settings.metrics && !temporality.value.empty() && !temporality.is("cumulative")) {
    return temporality.wrong(
        "infertrace sends cumulative metrics; a collector's cumulativetodelta processor converts them");
  }
  settings.resource = TRY(pairs_in(reader.get("OTEL_RESOURCE_ATTRIBUTES")));
  if (const Variable service = reader.get("OTEL_SERVICE_NAME"); !service.value.empty()) {
    settings.resource["service.name"] = service.value;
  }
  settings.metrics_period_ns =
      TRY(number_in(reader.get("OTEL_METRIC_EXPORT_INTERVAL"), 60'000)) * kMillisecond;
  settings.spans_period_ns = TRY(number_in(reader.get("OTEL_BSP_SCHEDULE_DELAY"), 5000)) * kMillisecond;
  settings.queued_spans = TRY(number_in(reader.get("OTEL_BSP_MAX_QUEUE_SIZE"), 2048));
  settings.spans_per_request = std::min<std::size_t>(
      settings.queued_spans, TRY(number_in(reader.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 512)));
  settings.spans = TRY(reader.sampler());
  return settings;
}

}  // namespace infertrace
