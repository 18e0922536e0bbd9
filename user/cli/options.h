// The command line, checked and typed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/call_filter.h"
#include "analysis/rule.h"
#include "base/result.h"
#include "capture/jvm/java_rules.h"
#include "metrics/metric_store.h"
#include "metrics/otlp/settings.h"
#include "sinks/presenter.h"
#include "symbols/planner.h"

namespace infertrace {

constexpr const char* kDefaultLockFile = "/run/infertrace/lock";
constexpr const char* kDefaultListen = "127.0.0.1:9863";

enum class Verb : std::uint8_t { Trace, Top, Serve, List, Doctor, Summary, Report, Diff, PrintText };
enum class OutputFormat : std::uint8_t { Table, Json, Csv, Html, Perfetto };

// In a recording.
struct Moment {
  std::int64_t time_ns = 0;
  bool is_unix = false;  // else it counts from the start
};

struct Windows {
  std::int64_t length_ns = 0;
  std::int64_t period_ns = 0;
};

struct Options {
  Verb verb = Verb::Trace;
  std::string text;  // the help or the version

  std::vector<pid_t> pids;
  std::vector<std::string> command;
  bool all = false;
  std::string cgroup;
  std::string file;  // for `list`
  bool follow_children = true;

  std::vector<ProbeSpec> probes;
  std::vector<JavaSpec> java_probes;
  std::vector<std::string> catalogs;
  PlanOptions plan;

  std::optional<std::int64_t> duration_ns;
  std::optional<std::uint64_t> count;
  bool kill = false;
  bool no_hold = false;

  std::int64_t interval_ns = 0;
  OutputFormat format = OutputFormat::Table;
  std::optional<GroupBy> by;
  std::string output;
  CallSelection events;
  ModelFilter filter;
  std::optional<std::uint64_t> warmup;
  bool reset = false;
  std::vector<Rule> rules;
  std::optional<Windows> windows;
  std::optional<double> budget;  // a fraction

  std::string write;
  std::optional<std::uint64_t> max_bytes;
  std::vector<std::string> recordings;  // to report or compare
  std::optional<Moment> from;
  std::optional<Moment> to;
  std::map<std::string, std::string> aliases;

  std::string host;
  std::string listen;
  OtlpSettings otlp;
  StoreLimits metric_limits;

  bool no_yield = false;
  std::string lock_file;
  std::int64_t wait_ns = 0;

  bool is_live() const { return verb == Verb::Trace || verb == Verb::Top || verb == Verb::Serve; }
  bool is_system_wide() const { return all || !cgroup.empty(); }
  // For a format that scripts read, and for one that people do.
  bool is_data() const { return format == OutputFormat::Json || format == OutputFormat::Csv; }
  GroupBy grouping() const { return by.value_or(is_data() ? GroupBy::Process : GroupBy::Model); }
};

Result<Options> parse_options(std::vector<std::string> arguments);

}  // namespace infertrace
