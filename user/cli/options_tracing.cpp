#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "cli/raw_options.h"

namespace infertrace {
namespace {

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
                      static_cast<int>(!options.file.empty()) + static_cast<int>(options.all) +
                      static_cast<int>(!options.cgroup.empty());
  if (targets > 1) {
    return usage_error("more than one kind of target was given",
                       "give one of -p PID, -a, --cgroup PATH and -- COMMAND");
  }
  options.all |= targets == 0 && options.verb == Verb::Serve;
  if (targets == 0 && !options.all && options.verb != Verb::Doctor && options.verb != Verb::Summary) {
    return usage_error("no target was given",
                       "give -p PID, -a, --cgroup PATH or -- COMMAND; see infertrace --help");
  }
  options.plan.signs = options.is_system_wide();
  if (options.is_system_wide() && raw.no_children) {
    return usage_error("--no-children cannot be used with -a or --cgroup", "name the processes with -p");
  }
  if (options.plan.java && options.is_system_wide()) {
    return usage_error(
        "--java cannot be used with -a or --cgroup, since it would put an agent into every JVM",
        "name the JVMs with -p; without --java their native calls are still seen");
  }
  if (options.verb == Verb::Serve && !options.no_yield && (options.plan.java || raw.window)) {
    return usage_error("serve cannot pause for other sessions with --java or --window", "add --no-yield");
  }
  if (options.kill && options.command.empty()) {
    return usage_error("--kill needs a COMMAND", "infertrace never signals a process that it did not start");
  }
  return {};
}

Result<std::uint64_t> parse_size(const std::string& text) {
  constexpr std::uint64_t kSmallest = 64U << 10;
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string_view unit = std::string_view(text).substr(digits);
  const std::size_t power =
      unit.empty() ? 0 : std::string_view(" KMGT").find(static_cast<char>(std::toupper(unit[0])));
  const auto number = parse_integer<std::uint32_t>(text.substr(0, digits));
  const bool is_unit =
      power != std::string_view::npos && (unit.size() < 2 || unit.substr(1) == "B" || unit.substr(1) == "iB");
  if (!number || !is_unit || *number > UINT64_MAX >> (10 * power) ||
      std::uint64_t{*number} << (10 * power) < kSmallest) {
    return usage_error(fmt::format("--max-size cannot be '{}'", text),
                       "give a whole size from 64K up, such as 500M or 2G");
  }
  return std::uint64_t{*number} << (10 * power);
}

Result<> convert_recording(const RawOptions& raw, Options& options) {
  if (raw.max_size && options.write.empty()) {
    return usage_error("--max-size needs a recording to bound", "add -w FILE");
  }
  if (raw.max_size) {
    options.max_bytes = TRY(parse_size(*raw.max_size));
  }
  std::error_code error;
  const auto place = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  if (!options.write.empty() && !options.output.empty() && place(options.write) == place(options.output)) {
    return usage_error("-w and -o name the same file",
                       "give the recording a file of its own, such as run.itrace");
  }
  return {};
}

Result<> check_top(const Options& options) {
  constexpr std::int64_t kFastestNs = 100'000'000;
  if (options.interval_ns < kFastestNs) {
    return usage_error("top cannot update more often than every 100ms", "give -i a longer time");
  }
  if (options.reset || (options.output.empty() && (options.events.enabled || options.is_data()))) {
    return usage_error("top has no use for --reset, and no room on its screen for calls, JSON or CSV",
                       "leave those options out, or write the results to a file with -o FILE");
  }
  return {};
}

Result<> convert_budget(const RawOptions& raw, Options& options) {
  if (!raw.budget && options.verb != Verb::Serve) {
    return {};
  }
  const std::string text = raw.budget.value_or("1");
  const char* end = text.data() + text.size() - (text.ends_with('%') ? 1 : 0);
  double percent = 0;
  if (std::from_chars(text.data(), end, percent).ptr != end || !(percent > 0 && percent <= 100)) {
    return usage_error(fmt::format("--budget cannot be '{}'", text),
                       "give a percentage above 0 and up to 100, such as 1 or 0.5");
  }
  options.budget = percent / 100;
  return {};
}

Result<> convert_windows(const RawOptions& raw, Options& options) {
  if (!raw.window && !raw.every) {
    return {};
  }
  const Windows windows{TRY(duration_of("--window", raw.window.value_or("0"))),
                        TRY(duration_of("--every", raw.every.value_or("0")))};
  if (windows.length_ns == 0 || windows.period_ns <= windows.length_ns) {
    return usage_error("--window and --every go together, and the window must be the shorter",
                       "write them like --window 5s --every 1m");
  }
  if (options.plan.java) {
    return usage_error(
        "--window cannot be used with --java, since the JVM would recompile its methods for each window",
        "leave out one of the two");
  }
  if (options.plan.gpu != GpuDetail::Off) {
    return usage_error(
        "--window cannot be used with --gpu, since restarting CUPTI again and again is a risk to the target",
        "leave out one of the two");
  }
  options.windows = windows;
  return {};
}

}  // namespace

Result<> convert_tracing(const RawOptions& raw, Options& options) {
  options.interval_ns =
      TRY(duration_of("--interval", raw.interval.value_or(options.verb == Verb::Serve ? "0"
                                                          : options.verb == Verb::Top ? "1s"
                                                                                      : "30s")));
  if (options.verb == Verb::Top) {
    TRY(check_top(options));
  }
  options.wait_ns = TRY(duration_of("--wait", raw.wait.value_or("0")));
  if (raw.duration) {
    options.duration_ns = TRY(duration_of("--duration", *raw.duration));
    if (options.duration_ns == 0) {
      return usage_error("--duration must be more than zero", "leave it out to trace until Ctrl-C");
    }
  }
  if (raw.count) {
    options.count = TRY(count_of("--count", *raw.count, 1));
  }
  for (const std::string& spec : raw.probes) {
    TRY(add_probe(spec, options));
  }
  if (raw.gpu && raw.gpu != "calls" && raw.gpu != "launches") {
    return usage_error(fmt::format("--gpu cannot be '{}'", *raw.gpu), "write --gpu, or --gpu=launches");
  }
  if (raw.gpu) {
    options.plan.gpu = raw.gpu == "launches" ? GpuDetail::Launches : GpuDetail::Calls;
  }
  const char* sites = std::getenv("INFERTRACE_SITES");
  options.plan.cheap_sites = sites == nullptr || sites != std::string_view("plain");
  if (options.lock_file.empty()) {
    const char* from_environment = std::getenv("INFERTRACE_LOCK_FILE");
    options.lock_file =
        from_environment != nullptr && *from_environment != '\0' ? from_environment : kDefaultLockFile;
  }
  TRY(convert_recording(raw, options));
  TRY(convert_windows(raw, options));
  TRY(convert_budget(raw, options));
  return convert_target(raw, options);
}

}  // namespace infertrace
