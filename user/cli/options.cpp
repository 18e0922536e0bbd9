#include "cli/options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr const char* kForever = "250000h";
constexpr const char* kDefaultLockFile = "/run/infertrace/lock";

constexpr const char* kUsage =
    R"(Shows each model's latency, batch size, errors and load time in a running process.

Usage: infertrace [OPTIONS] TARGET          trace, and print a summary every interval and at the end
       infertrace list (TARGET | FILE)      what would be probed, what would not, and why
       infertrace doctor [TARGET]           can this machine and process be traced, and the fix if not

TARGET is -p PID[,PID...] or -- COMMAND [ARG...]
)";

// What CLI11 collects as text, so that the errors about it are ours.
struct RawOptions {
  std::vector<std::string> pids;
  std::vector<std::string> probes;
  std::vector<std::string> positionals;
  std::optional<std::string> duration, count, interval, wait, format, by;
  bool no_children = false;
};

tl::unexpected<Error> usage_error(std::string message, std::string hint = "see infertrace --help") {
  return fail(std::move(message), std::move(hint), ErrorKind::Usage);
}

void declare_common(CLI::App& app, Options& options, RawOptions& raw) {
  const auto repeatable = [&](const char* names, auto& values, const char* type, const char* help) {
    app.add_option(names, values, help)->type_name(type)->allow_extra_args(false);
  };
  repeatable("-p,--pid", raw.pids, "PID", "Running processes, with their descendants");
  app.add_flag("--no-children", raw.no_children, "Leave out descendants");
  repeatable("--probe", raw.probes, "LIB:GLOB", "Also time these functions, or java:CLASS.METHOD");
  app.add_flag("--java", options.plan.java, "Attach an agent to JVMs, for Java's own methods");
  app.add_flag("--ops", options.plan.operators, "Also time each operator, which slows the target");
  app.add_flag("--stacks", options.plan.stacks, "Record the callers of each inference");
  repeatable("--catalog", options.catalogs, "PATH", "Read more runtimes from this file or folder");
  app.add_option("--lock-file", options.lock_file, std::string("The session lock (") + kDefaultLockFile + ")")
      ->type_name("PATH");
  app.add_option("-f,--format", raw.format, "table (default) or json")->type_name("FORMAT");
  app.add_option("words", raw.positionals)->group("");
}

void declare_trace(CLI::App& app, Options& options, RawOptions& raw) {
  app.add_option("-o,--output", options.output, "Write results to this file")->type_name("FILE");
  app.add_option("--by", raw.by, "What a row is: process, model, container or host")->type_name("KEY");
  app.add_flag("--events", options.events, "Also print each call");
  app.add_option("-i,--interval", raw.interval, "Time between summaries (30s; 0 for none)")->type_name("T");
  app.add_option("-d,--duration", raw.duration, "Stop after this long: 500ms, 1.5s, 2m, 1h")->type_name("T");
  app.add_option("-n,--count", raw.count, "Stop after exactly this many inferences")->type_name("N");
  app.add_flag("--kill", options.kill, "Terminate COMMAND when -d or -n ends the trace");
  app.add_flag("--no-hold", options.no_hold, "Never stop COMMAND to probe it; report gaps instead");
  app.add_option("--wait", raw.wait, "Queue for the session lock, for at most T")->type_name("[=T]");
}

template <typename Enum>
Result<Enum> choose(std::string_view option, const std::string& word,
                    const std::map<std::string, Enum>& choices) {
  if (choices.contains(word)) {
    return choices.at(word);
  }
  std::vector<std::string> names;
  std::ranges::transform(choices, std::back_inserter(names), [](const auto& choice) { return choice.first; });
  return usage_error(fmt::format("{} cannot be '{}'", option, word), "use one of: " + join(names, ", "));
}

Result<std::int64_t> duration_of(std::string_view option, const std::string& text) {
  auto parsed = parse_duration(text);
  if (!parsed) {
    return usage_error(fmt::format("{}: {}", option, parsed.error().message), parsed.error().hint);
  }
  return parsed;
}

Result<> add_probe(const std::string& spec, Options& options) {
  constexpr std::string_view kJava = "java:";
  if (!spec.starts_with(kJava)) {
    options.probes.push_back(TRY(ProbeSpec::parse(spec)));
    return {};
  }
  const auto pattern = parse_java_pattern(spec.substr(kJava.size()));
  if (!pattern) {
    return usage_error(fmt::format("--probe '{}' is wrong: {}", spec, pattern.error().message),
                       "write it like 'java:com.example.Ranker.score*'");
  }
  options.java_probes.push_back({spec, *pattern});
  options.plan.java = true;
  return {};
}

Result<> convert_values(const RawOptions& raw, Options& options) {
  options.format = TRY(choose<OutputFormat>("--format", raw.format.value_or("table"),
                                            {{"table", OutputFormat::Table}, {"json", OutputFormat::Json}}));
  options.by =
      TRY(choose<GroupBy>("--by", raw.by.value_or(options.format == OutputFormat::Json ? "process" : "model"),
                          {{"process", GroupBy::Process},
                           {"model", GroupBy::Model},
                           {"container", GroupBy::Container},
                           {"host", GroupBy::Host}}));
  options.interval_ns = TRY(duration_of("--interval", raw.interval.value_or("30s")));
  options.wait_ns = TRY(duration_of("--wait", raw.wait.value_or("0")));
  if (raw.duration) {
    options.duration_ns = TRY(duration_of("--duration", *raw.duration));
    if (options.duration_ns == 0) {
      return usage_error("--duration must be more than zero", "leave it out to trace until Ctrl-C");
    }
  }
  if (raw.count) {
    options.count = parse_integer<std::uint64_t>(*raw.count).value_or(0);
    if (options.count == 0) {
      return usage_error(fmt::format("--count cannot be '{}'", *raw.count), "give a whole number from 1 up");
    }
  }
  for (const std::string& spec : raw.probes) {
    TRY(add_probe(spec, options));
  }
  if (options.lock_file.empty()) {
    const char* from_environment = std::getenv("INFERTRACE_LOCK_FILE");
    options.lock_file =
        from_environment != nullptr && *from_environment != '\0' ? from_environment : kDefaultLockFile;
  }
  return {};
}

Result<> convert_pids(const RawOptions& raw, Options& options) {
  for (std::string list : raw.pids) {
    // What pgrep and pidof print is taken too.
    std::ranges::replace_if(list, [](char letter) { return letter == ' ' || letter == '\n'; }, ',');
    const auto words = split(list, ',');
    for (const std::string_view word : words.empty() ? std::vector<std::string_view>{""} : words) {
      const pid_t pid = parse_integer<pid_t>(word).value_or(0);
      if (pid <= 0) {
        return usage_error(fmt::format("'{}' is not a pid", word),
                           "give process ids, as in -p 1234 or -p 1234,1240");
      }
      if (std::ranges::find(options.pids, pid) == options.pids.end()) {
        options.pids.push_back(pid);
      }
    }
  }
  return {};
}

Result<> convert_target(const RawOptions& raw, Options& options) {
  TRY(convert_pids(raw, options));
  options.follow_children = !raw.no_children;
  if (options.verb == Verb::List && raw.positionals.size() == 1) {
    options.file = raw.positionals.front();
  } else if (!raw.positionals.empty()) {
    return usage_error(fmt::format("unexpected argument '{}'", raw.positionals.front()),
                       "a verb comes first and a command after --; write -p PID,PID and --wait=T");
  }
  const int targets = static_cast<int>(!options.pids.empty()) + static_cast<int>(!options.command.empty()) +
                      static_cast<int>(!options.file.empty());
  if (targets > 1) {
    return usage_error("more than one kind of target was given", "give either -p PID or -- COMMAND");
  }
  if (targets == 0 && options.verb != Verb::Doctor) {
    return usage_error("no target was given", "give -p PID or -- COMMAND; see infertrace --help");
  }
  if (options.kill && options.command.empty()) {
    return usage_error("--kill needs a COMMAND", "infertrace never signals a process that it did not start");
  }
  return {};
}

std::string help_text(const CLI::App& app) {
  CLI::Formatter formatter;
  formatter.column_width(26);
  formatter.label("...", "");
  return kUsage + formatter.make_groups(&app, CLI::AppFormatMode::Normal);
}

}  // namespace

Result<Options> parse_options(std::vector<std::string> arguments) {
  Options options;
  if (const auto dashes = std::ranges::find(arguments, "--"); dashes != arguments.end()) {
    options.command.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  if (!arguments.empty() && (arguments.front() == "list" || arguments.front() == "doctor")) {
    options.verb = arguments.front() == "list" ? Verb::List : Verb::Doctor;
    arguments.erase(arguments.begin());
  }
  std::ranges::replace(arguments, std::string("--wait"), std::string("--wait=") + kForever);

  RawOptions raw;
  CLI::App app("", "infertrace");
  app.set_version_flag("--version", "infertrace " INFERTRACE_VERSION);
  declare_common(app, options, raw);
  if (options.verb == Verb::Trace) {
    declare_trace(app, options, raw);
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return Options{.verb = Verb::PrintText, .text = help_text(app)};
  } catch (const CLI::CallForVersion& version) {
    return Options{.verb = Verb::PrintText, .text = std::string(version.what()) + '\n'};
  } catch (const CLI::ParseError& error) {
    return usage_error(error.what());
  }
  TRY(convert_values(raw, options));
  TRY(convert_target(raw, options));
  return options;
}

}  // namespace infertrace
