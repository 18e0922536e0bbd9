#include <cstdlib>

#include "cli/raw_options.h"

namespace infertrace {

Result<> convert_exports(const RawOptions& raw, Options& options) {
  options.otlp = TRY(read_otlp_settings(raw.otlp.value_or(""), [](const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value != nullptr ? value : "";
  }));
  if (raw.sample || raw.min_latency) {
    options.otlp.spans = options.events;
    options.otlp.spans.enabled = true;
  }
  if (options.verb == Verb::Serve && options.listen.empty()) {
    options.listen = kDefaultListen;
  }
  if (raw.max_series) {
    options.metric_limits.label_sets = TRY(count_of("--max-series", *raw.max_series, 1));
  }
  if (raw.expire) {
    options.metric_limits.expiry_ns = TRY(duration_of("--expire", *raw.expire));
    if (options.metric_limits.expiry_ns == 0) {
      return usage_error("--expire must be more than zero",
                         "give a time longer than that between scrapes, such as 1h");
    }
  }
  return {};
}

}  // namespace infertrace
