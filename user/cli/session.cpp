#include "cli/session.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <random>

#include "analysis/judgement.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/uprobe_source.h"
#include "cli/console.h"
#include "cli/session_loop.h"

namespace infertrace {
namespace {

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
  if (!options.command.empty()) {
    return;
  }
  const std::set<std::string>& probed = analyzer.probed();
  if (probed.empty() && options.is_system_wide()) {
    print_note("no process has a known runtime so far; waiting for one");
  } else if (probed.empty()) {
    print_note(
        "the target has no known runtime so far; waiting for it to load one. `infertrace list` shows what "
        "it has, and --probe LIBRARY:SYMBOL times any function");
  } else if (options.format == OutputFormat::Table && options.verb == Verb::Trace) {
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

Launch launch_of(const Options& options, rlimit open_files) {
  Launch launch{options.command,
                options.is_data() && options.output.empty(),
                open_files,
                {},
                options.verb == Verb::Top};
  if (const auto agent = find_gpu_agent(); agent && options.plan.gpu != GpuDetail::Off) {
    launch.variables[kInjectionVariable] = *agent;
  }
  return launch;
}

Result<SourceOptions> source_options(const Options& options, const Catalog& catalog) {
  SourceOptions tracing{
      .pids = options.pids,
      .tracer = {options.follow_children, !options.command.empty() && !options.no_hold,
                 options.plan.gpu != GpuDetail::Off, options.all ? IT_EVERYWHERE : IT_GIVEN},
      .java_rules = make_java_rules(catalog, options.java_probes)};
  if (!options.cgroup.empty()) {
    tracing.cgroup = TRY(Cgroup::find(options.cgroup));
    tracing.tracer.discovery = IT_IN_CGROUP;
  }
  if (options.plan.java) {
    tracing.java_agent = TRY(find_java_agent());
  }
  return tracing;
}

// A frame must be small beside a file that is rotated.
AnalysisOptions analysis_options(const Options& options, LiveResults& results) {
  constexpr std::uint64_t kLargestCallBytes = 64;
  std::random_device random;
  AnalysisOptions analysis{
      .run = {std::uniform_int_distribution<std::uint64_t>()(random),
              options.host.empty() ? host_name() : options.host, INFERTRACE_VERSION, monotonic_ns(),
              unix_ns(), options.by, options.warmup.value_or(0), options.is_system_wide()},
      .has_enough = [&] { return results.summarizer().inferences() == options.count; },
      .on_hint = [](const Hint& hint) { print_note(hint.message); },
      .gpu = options.plan.gpu != GpuDetail::Off,
      .from_the_start = !options.command.empty()};
  analysis.calls_per_checkpoint =
      std::min(analysis.calls_per_checkpoint,
               options.max_bytes.value_or(UINT64_MAX) / RecordingTarget::kFiles / kLargestCallBytes);
  return analysis;
}

}  // namespace

Result<SessionEnd> run_session(const Options& options, const Catalog& catalog, SessionLock& lock,
                               Signals& signals, LiveResults& results, std::optional<Command>& command) {
  const rlimit open_files = raise_open_files_limit();
  Planner planner(catalog, options.probes, options.plan);
  Analyzer analyzer(analysis_options(options, results), results.sink());
  const auto source = TRY(UprobeSource::create(TRY(source_options(options, catalog)), planner, analyzer));
  if (!options.command.empty()) {
    command = TRY(Command::start(launch_of(options, open_files), signals,
                                 [&](pid_t pid) { source->follow_command(pid); }));
  }
  const std::int64_t start_ns = TRY(source->start([&] {
    signals.wait(0);
    return signals.stop_requests() > 0;
  }));
  TRY(check_specs(planner));
  HostClaim claim(lock, *source, analyzer);
  if (Exports* exports = results.exports()) {
    exports->note_health(source->health());
    TRY(exports->start_serving());
  }
  analyzer.accept(Control{Action::Start, start_ns});
  announce(options, analyzer);

  const StopReason reason =
      SessionLoop{options, *source, analyzer, signals, results, command, claim}.run(start_ns);
  const std::int64_t stop_ns = source->stop();
  if (TopScreen* screen = results.screen()) {
    screen->close();
    if (const int status = command ? command->status().value_or(0) : 0; status != 0) {
      print_note(fmt::format("the command ended with status {}; to see what it printed, add 2>FILE", status));
    }
  }
  if (command && reason == StopReason::TargetEnded && !source->finished()) {
    analyzer.accept(Warning{"children_left",
                            "COMMAND has ended, and the processes that it left running are no "
                            "longer traced; attach to them with -p"});
  }
  warn_of_idle_specs(planner, analyzer);
  results.warn_of_filter();
  results.check_writers();
  analyzer.accept(Control{Action::Stop, stop_ns});
  // Summaries point into the analyzer, so the last is made here.
  Summarizer& summarizer = results.summarizer();
  summarizer.finish();
  return SessionEnd{reason, options.rules.empty() ? std::vector<std::string>()
                                                  : judge(options.rules, summarizer.whole(GroupBy::Model))};
}

}  // namespace infertrace
