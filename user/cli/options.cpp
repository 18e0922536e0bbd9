#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/raw_options.h"
#include "cli/version.h"

namespace infertrace {
namespace {

constexpr const char* kForever = "250000h";

constexpr const char* kUsage =
    R"(Shows each model's latency, batch size, errors and load time in a running process.

Usage: infertrace [OPTIONS] TARGET          trace, and print a summary every interval and at the end
       infertrace top [OPTIONS] TARGET      live full-screen view
       infertrace serve [OPTIONS] [TARGET]  long-running agent that exports metrics; -a by default
       infertrace summary                   ask the running session for its summary now
       infertrace list (TARGET | FILE)      what would be probed, what would not, and why
       infertrace doctor [TARGET]           can this machine and process be traced, and the fix if not
       infertrace report FILE...            summary or export of recordings
       infertrace diff BEFORE AFTER         compare recordings; each side is a file, or a folder of runs

TARGET is -p PID[,PID...], -a, --cgroup PATH or -- COMMAND [ARG...]. Each verb has a --help of its own.
)";

const std::map<std::string, Verb> kVerbs = {
    {"top", Verb::Top},         {"serve", Verb::Serve},   {"list", Verb::List}, {"doctor", Verb::Doctor},
    {"summary", Verb::Summary}, {"report", Verb::Report}, {"diff", Verb::Diff}};

// Declares the options that a verb takes.
class Declarations {
 public:
  Declarations(CLI::App& app, Options& options, RawOptions& raw) : app_(app), options_(options), raw_(raw) {
    app_.add_option("words", raw_.positionals)->group("");
    if (is(Verb::Trace, Verb::List, Verb::Doctor)) {
      target();
    }
    if (is(Verb::Trace)) {
      session();
      exports();
    }
    if (is(Verb::Serve)) {
      app_.add_flag("--no-yield", options_.no_yield, "Refuse other sessions, and do not pause for them");
    }
    if (is(Verb::Summary)) {
      value("-p,--pid", raw_.pids, "PID", "Only these processes, with their descendants");
    }
    if (!is(Verb::Report, Verb::Diff)) {
      value("--lock-file", options_.lock_file, "PATH",
            fmt::format("The session lock ({})", kDefaultLockFile));
    }
    results();
    if (is(Verb::Report, Verb::Diff)) {
      value("--from", raw_.from, "WHEN", "Only calls that end after this: 90s, or 2026-03-01T14:05Z");
      value("--to", raw_.to, "WHEN", "Only calls that end before this");
    }
    if (is(Verb::Diff)) {
      value("--alias", raw_.aliases, "OLD=NEW", "Compare two models of different names");
    }
  }

 private:
  // `top` and `serve` take all that a trace does.
  bool is(auto... verbs) const {
    return ((options_.verb == verbs || (options_.is_live() && verbs == Verb::Trace)) || ...);
  }

  // A list is repeatable.
  void value(const char* names, auto& target, const char* type, const std::string& help) {
    app_.add_option(names, target, help)->type_name(type)->allow_extra_args(false);
  }

  void target() {
    value("-p,--pid", raw_.pids, "PID", "Running processes, with their descendants");
    app_.add_flag("-a,--all", options_.all, "Every process that has a runtime, now or later");
    value("--cgroup", options_.cgroup, "PATH", "The same within this cgroup");
    app_.add_flag("--no-children", raw_.no_children, "Leave out descendants");
    value("--probe", raw_.probes, "LIB:GLOB", "Also time these functions, or java:CLASS.METHOD");
    app_.add_flag("--java", options_.plan.java, "Attach an agent to JVMs, for Java's own methods");
    app_.add_flag("--ops", options_.plan.operators, "Also time each operator, which slows the target");
    app_.add_flag("--stacks", options_.plan.stacks, "Record the callers of each inference");
    value("--gpu", raw_.gpu, "[=launches]", "Also show GPU work; without the agent, optionally each launch");
    value("--catalog", options_.catalogs, "PATH", "Read more runtimes from this file or folder");
  }

  void session() {
    value("-i,--interval", raw_.interval, "T",
          is(Verb::Top)     ? "Time between updates (1s)"
          : is(Verb::Serve) ? "Time between summaries (none)"
                            : "Time between summaries (30s; 0 for none)");
    value("-d,--duration", raw_.duration, "T", "Stop after this long: 500ms, 1.5s, 2m, 1h");
    value("-n,--count", raw_.count, "N", "Stop after exactly this many inferences");
    value("--window", raw_.window, "T", "Keep the probes in for only this long...");
    value("--every", raw_.every, "T", "...in each period of this length");
    value("--budget", raw_.budget, "PERCENT",
          "Probe operators only so much that the overhead stays near this (serve: 1)");
    value("-w,--write", options_.write, "FILE", "Also save a recording");
    value("--max-size", raw_.max_size, "SIZE", "Rotate it to stay within this much: 500M, 2G");
    app_.add_flag("--kill", options_.kill, "Terminate COMMAND when -d or -n ends the trace");
    app_.add_flag("--no-hold", options_.no_hold, "Never stop COMMAND to probe it; report gaps instead");
    value("--wait", raw_.wait, "[=T]", "Queue for the session lock, for at most T");
  }

  void exports() {
    value("--listen", options_.listen, "ADDR:PORT",
          is(Verb::Serve) ? fmt::format("Serve /metrics here ({})", kDefaultListen) : "Serve /metrics here");
    value("--otlp", raw_.otlp, "URL", "Send metrics and spans to this collector, over HTTP");
    value("--max-series", raw_.max_series, "N", "Keep at most this many label sets (1000)");
    value("--expire", raw_.expire, "T", "Drop a label set that has been idle this long (1h)");
    value("--host", options_.host, "NAME", "What to call this host");
    value("--config", raw_.config, "FILE", "Read options from this TOML file");
  }

  void results() {
    value("-f,--format", raw_.format, "FORMAT",
          is(Verb::Report)                 ? "table (default), json, csv, html or perfetto"
          : is(Verb::Trace, Verb::Summary) ? "table (default), json or csv"
                                           : "table (default) or json");
    if (is(Verb::Trace, Verb::Summary, Verb::Report)) {
      value("--by", raw_.by, "KEY", "What a row is: process, model, container or host");
    }
    if (is(Verb::Trace, Verb::Report)) {
      app_.add_flag("--events", options_.events.enabled, "Also print each call");
      value("--min-latency", raw_.min_latency, "T", "Also print each call that is at least this slow");
      value("--sample", raw_.sample, "N", "Also print one call in N, at random");
      app_.add_flag("--reset", options_.reset, "Make each summary cover only its own period");
    }
    if (is(Verb::Trace, Verb::Report, Verb::Diff)) {
      value("-o,--output", options_.output, "FILE", "Write results to this file");
      value("--model", options_.filter.models, "GLOB", "Only these models");
      value("--runtime", options_.filter.runtimes, "NAME", "Only these runtimes");
      value("--warmup", raw_.warmup, "N", "Leave out each model's first N inferences");
      value("--fail-if", raw_.rules, "RULE",
            is(Verb::Diff) ? "Exit 3 if, say, 'p50>+10%'" : "Exit 3 if, say, 'p99>20ms' or 'errors>0'");
    }
  }

  CLI::App& app_;
  Options& options_;
  RawOptions& raw_;
};

std::string help_text(const CLI::App& app) {
  CLI::Formatter formatter;
  formatter.column_width(26);
  formatter.label("...", "");
  return kUsage + formatter.make_groups(&app, CLI::AppFormatMode::Normal);
}

// CLI11 takes them from the back.
void parse(CLI::App& app, std::vector<std::string> arguments) {
  std::ranges::replace(arguments, std::string("--wait"), std::string("--wait=") + kForever);
  std::ranges::replace(arguments, std::string("--gpu"), std::string("--gpu=calls"));
  std::ranges::reverse(arguments);
  app.parse(arguments);
}

// What the file adds to a command line that `app` has parsed. An option there, or any target, outranks the
// file's.
Result<std::vector<std::string>> arguments_from(const std::string& path, const CLI::App& app,
                                                const Options& options, const RawOptions& raw) {
  const bool has_target = options.is_system_wide() || !raw.pids.empty() || !options.command.empty();
  std::vector<std::string> added;
  for (const Setting& setting : TRY(read_config(path))) {
    const std::string& key = setting.key;
    const CLI::Option* option = app.get_option_no_throw("--" + key);
    if (option == nullptr || key == "config" || key == "help" || key == "version") {
      return usage_error(fmt::format("{}: '{}' is no option here", setting.place, key),
                         "keys are the long names in --help, without their dashes");
    }
    const bool is_flag = option->get_items_expected_max() == 0;
    if (is_flag != setting.is_flag && key != "gpu" && key != "wait") {
      return usage_error(fmt::format("{}: '{}' {}", setting.place, key,
                                     is_flag ? "must be true or false" : "needs a value"));
    }
    if (option->count() == 0 && !(has_target && (key == "all" || key == "cgroup" || key == "pid"))) {
      added.insert(added.end(), setting.arguments.begin(), setting.arguments.end());
    }
  }
  return added;
}

}  // namespace

Result<Options> parse_options(std::vector<std::string> arguments) {
  Options options;
  if (const auto dashes = std::ranges::find(arguments, "--"); dashes != arguments.end()) {
    options.command.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  if (!arguments.empty() && kVerbs.contains(arguments.front())) {
    options.verb = kVerbs.at(arguments.front());
    arguments.erase(arguments.begin());
  }
  // As from a variable that is not set. CLI11 would take it for an option that was not given.
  if (const auto empty = std::ranges::find(arguments, "");
      empty != arguments.end() && empty != arguments.begin()) {
    return usage_error(fmt::format("the argument after '{}' is empty", *std::prev(empty)),
                       "give it a value, or leave it out");
  }

  RawOptions raw;
  CLI::App app("", "infertrace");
  app.set_version_flag("--version", version_text, "Print the version and the optional parts, and exit");
  const Declarations declared(app, options, raw);
  try {
    parse(app, arguments);
    if (raw.config) {
      const std::vector<std::string> added = TRY(arguments_from(*raw.config, app, options, raw));
      arguments.insert(arguments.end(), added.begin(), added.end());
      parse(app, arguments);
    }
  } catch (const CLI::CallForHelp&) {
    return Options{.verb = Verb::PrintText, .text = help_text(app)};
  } catch (const CLI::CallForVersion& version) {
    return Options{.verb = Verb::PrintText, .text = std::string(version.what()) + '\n'};
  } catch (const CLI::ParseError& error) {
    return usage_error(error.what());
  }
  TRY(convert_results(raw, options));
  if (options.verb != Verb::Report && options.verb != Verb::Diff) {
    TRY(convert_tracing(raw, options));
  }
  if (options.is_live()) {
    TRY(convert_exports(raw, options));
  }
  return options;
}

}  // namespace infertrace
