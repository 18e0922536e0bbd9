#include "cli/session.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "capture/uprobe_source.h"
#include "cli/console.h"

namespace infertrace {
namespace {

constexpr std::int64_t kPollNs = 10 * kMillisecond;
// Helpers of a command, such as Python's resource tracker, exit just after it.
constexpr std::int64_t kLingerNs = 300 * kMillisecond;
constexpr std::int64_t kNever = INT64_MAX;

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

// Each probed file of each process takes a descriptor. Returns the limit as it was.
rlimit raise_open_files_limit() {
  rlimit original{};
  ::getrlimit(RLIMIT_NOFILE, &original);
  const rlimit raised{original.rlim_max, original.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

void announce(const Options& options, const Analyzer& analyzer) {
  if (options.pids.empty()) {
    return;
  }
  const std::set<std::string>& probed = analyzer.probed();
  if (probed.empty()) {
    print_note(
        "the target has no known runtime so far; waiting for it to load one. `infertrace list` shows what "
        "it has, and --probe LIBRARY:SYMBOL times any function");
  } else if (options.format == OutputFormat::Table) {
    print_note(fmt::format("tracing {}; Ctrl-C ends it", join({probed.begin(), probed.end()}, ", ")));
  }
}

// A --probe that fits nothing in a library which is already there will not come right by waiting.
Result<> check_specs(const Planner& planner) {
  for (const ProbeSpec& spec : planner.specs()) {
    if (planner.has_seen_file(spec)) {
      TRY(planner.check_matched(spec));
    }
  }
  return {};
}

void warn_of_idle_specs(const Planner& planner, EventSink& sink) {
  for (const ProbeSpec& spec : planner.specs()) {
    if (const auto matched = planner.check_matched(spec); !matched) {
      sink.accept(Warning{"probe_unmatched", matched.error().message + "; " + matched.error().hint});
    }
  }
}

struct Loop {
  const Options& options;
  Source& source;
  Analyzer& analyzer;
  Signals& signals;
  Printer& printer;
  std::optional<Command>& command;
  std::int64_t command_ended_ns = kNever;

  StopReason run(std::int64_t start_ns) {
    const std::int64_t deadline_ns = options.duration_ns ? start_ns + *options.duration_ns : kNever;
    std::int64_t summary_ns = options.interval_ns > 0 ? start_ns + options.interval_ns : kNever;
    for (bool backlog = true;;) {
      const std::int64_t until_due_ns = std::min(deadline_ns, summary_ns) - monotonic_ns();
      signals.wait(backlog ? 0 : std::min(kPollNs, until_due_ns), source.wake_fd());
      backlog = source.collect();
      const std::int64_t now_ns = monotonic_ns();
      if (const auto reason = reason_to_stop(now_ns >= deadline_ns)) {
        return *reason;
      }
      if (signals.take_summary_request() || now_ns >= summary_ns) {
        analyzer.accept(Control{Action::Summarize, now_ns});
      }
      if (now_ns >= summary_ns) {
        summary_ns += (1 + ((now_ns - summary_ns) / options.interval_ns)) * options.interval_ns;
      }
    }
  }

  std::optional<StopReason> reason_to_stop(bool time_is_up) {
    if (signals.stop_requests() > 0) {
      return StopReason::Signal;
    }
    if (command && command->status()) {
      command_ended_ns = std::min(command_ended_ns, monotonic_ns());
    }
    const bool waited = monotonic_ns() - command_ended_ns > kLingerNs;
    if (command ? command->status() && (source.finished() || waited) : source.finished()) {
      return StopReason::TargetEnded;
    }
    if (printer.failed()) {
      return StopReason::OutputFailed;
    }
    return time_is_up || analyzer.count_reached() ? std::optional(StopReason::Limit) : std::nullopt;
  }
};

}  // namespace

Result<StopReason> run_session(const Options& options, const Catalog& catalog, Signals& signals,
                               Printer& printer, std::optional<Command>& command) {
  const rlimit open_files = raise_open_files_limit();
  const std::string host = host_name();
  Planner planner(catalog, options.probes, options.plan);
  Analyzer analyzer({options.by, host, options.count}, printer);
  SourceOptions tracing{.pids = options.pids,
                        .tracer = {options.follow_children, !options.command.empty() && !options.no_hold},
                        .java_rules = make_java_rules(catalog, options.java_probes)};
  if (options.plan.java) {
    tracing.java_agent = TRY(find_java_agent());
  }
  const auto source = TRY(UprobeSource::create(std::move(tracing), planner, analyzer));
  if (!options.command.empty()) {
    const bool json_on_stdout = options.format == OutputFormat::Json && options.output.empty();
    command = TRY(Command::start({options.command, json_on_stdout, open_files}, signals,
                                 [&](pid_t pid) { source->follow_command(pid); }));
  }
  const std::int64_t start_ns = TRY(source->start([&] {
    signals.wait(0);
    return signals.stop_requests() > 0;
  }));
  TRY(check_specs(planner));
  analyzer.accept(Control{Action::Start, start_ns});
  printer.start({host, INFERTRACE_VERSION, start_ns, unix_ns() - (monotonic_ns() - start_ns)});
  announce(options, analyzer);

  const StopReason reason = Loop{options, *source, analyzer, signals, printer, command}.run(start_ns);
  const std::int64_t stop_ns = source->stop();
  if (command && reason == StopReason::TargetEnded && !source->finished()) {
    analyzer.accept(Warning{"children_left",
                            "COMMAND has ended, and the processes that it left running are no "
                            "longer traced; attach to them with -p"});
  }
  warn_of_idle_specs(planner, analyzer);
  analyzer.accept(Control{Action::Stop, stop_ns});
  return reason;
}

}  // namespace infertrace
