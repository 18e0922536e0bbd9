// What CLI11 collects as text, so that the errors about it are ours.
#pragma once

#include "cli/options.h"

namespace infertrace {

struct RawOptions {
  std::vector<std::string> pids, probes, rules, aliases, positionals;
  std::optional<std::string> duration, count, interval, wait, window, every, max_size, gpu;
  std::optional<std::string> format, by, warmup, sample, min_latency, from, to;
  std::optional<std::string> otlp, max_series, expire, config, budget;
  bool no_children = false;
};

// Each checks its share of the options, and fills them in.
Result<> convert_tracing(const RawOptions& raw, Options& options);
Result<> convert_results(const RawOptions& raw, Options& options);
Result<> convert_exports(const RawOptions& raw, Options& options);

// A key of a file of options, as the arguments that say the same.
struct Setting {
  std::string key;
  std::string place;  // its file and line
  bool is_flag = false;
  std::vector<std::string> arguments;
};

Result<std::vector<Setting>> read_config(const std::string& path);

inline tl::unexpected<Error> usage_error(std::string message, std::string hint = "see infertrace --help") {
  return fail(std::move(message), std::move(hint), ErrorKind::Usage);
}

Result<std::int64_t> duration_of(std::string_view option, const std::string& text);
Result<std::uint64_t> count_of(std::string_view option, const std::string& text, std::uint64_t smallest);

}  // namespace infertrace
