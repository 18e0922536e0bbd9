// What CLI11 collects as text, so that the errors about it are ours.
#pragma once

#include "cli/options.h"

namespace infertrace {

struct RawOptions {
  std::vector<std::string> pids, probes, rules, aliases, positionals;
  std::optional<std::string> duration, count, interval, wait, window, every, max_size, gpu;
  std::optional<std::string> format, by, warmup, sample, min_latency, from, to;
  bool no_children = false;
};

// Each checks its share of the options, and fills them in.
Result<> convert_tracing(const RawOptions& raw, Options& options);
Result<> convert_results(const RawOptions& raw, Options& options);

inline tl::unexpected<Error> usage_error(std::string message, std::string hint = "see infertrace --help") {
  return fail(std::move(message), std::move(hint), ErrorKind::Usage);
}

Result<std::int64_t> duration_of(std::string_view option, const std::string& text);
Result<std::uint64_t> count_of(std::string_view option, const std::string& text, std::uint64_t smallest);

}  // namespace infertrace
