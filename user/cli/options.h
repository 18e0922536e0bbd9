// The command line, checked and typed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "base/result.h"
#include "capture/jvm/java_rules.h"
#include "symbols/planner.h"

namespace infertrace {

enum class Verb : std::uint8_t { Trace, List, Doctor, PrintText };
enum class OutputFormat : std::uint8_t { Table, Json };

struct Options {
  Verb verb = Verb::Trace;
  std::string text;  // the help or the version

  std::vector<pid_t> pids;
  std::vector<std::string> command;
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
  GroupBy by = GroupBy::Model;
  std::string output;
  bool events = false;

  std::string lock_file;
  std::int64_t wait_ns = 0;
};

Result<Options> parse_options(std::vector<std::string> arguments);

}  // namespace infertrace
