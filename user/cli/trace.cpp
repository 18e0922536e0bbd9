#include <fmt/core.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/fleet/cgroups.h"
#include "capture/kernel_support.h"
#include "capture/proc.h"
#include "cli/console.h"
#include "cli/off_switch.h"
#include "cli/session.h"
#include "cli/session_lock.h"
#include "cli/verbs.h"

namespace infertrace {
namespace {

constexpr std::int64_t kGraceAfterSignalNs = 2 * kSecond;
constexpr std::int64_t kGraceAfterKillNs = 10 * kSecond;

Result<> check_can_trace(const Options& options) {
  TRY(check_not_disabled());
  TRY(check_privileges());
  TRY(check_proc());
  TRY(check_btf());
  TRY(check_uprobes());
  for (const pid_t pid : options.pids) {
    TRY(check_target(pid));
  }
  if (!options.cgroup.empty()) {
    TRY(Cgroup::find(options.cgroup));
  }
  return {};
}

// Other runtimes are not probed at all, unless they may hold the operators or the engines of those asked for.
Result<Catalog> wanted_runtimes(const Options& options) {
  Catalog catalog = TRY(load_catalog(options.catalogs));
  const std::vector<std::string>& wanted = options.filter.runtimes;
  for (const std::string& name : wanted) {
    if (std::ranges::count(catalog, name, &Runtime::name) == 0) {
      std::vector<std::string> names;
      std::ranges::transform(catalog, std::back_inserter(names), &Runtime::name);
      return fail(fmt::format("--runtime cannot be '{}'", name), "use one of: " + join(names, ", "),
                  ErrorKind::Usage);
    }
  }
  if (!wanted.empty() && !options.plan.operators && !options.plan.java) {
    std::erase_if(catalog, [&](const Runtime& each) {
      return !each.serves_gpu() && std::ranges::count(wanted, each.name) == 0;
    });
  }
  return catalog;
}

// Sees COMMAND out once the trace is over, and returns the tracer's exit status.
int finish_command(Command& command, StopReason reason, const Options& options, Signals& signals) {
  if (reason == StopReason::Limit && options.kill && !command.status()) {
    command.signal(SIGTERM);
    if (!command.wait(signals, kGraceAfterKillNs)) {
      command.signal(SIGKILL);
      command.wait(signals, kGraceAfterKillNs);
    }
    return 0;
  }
  if (signals.stop_requests() == 0) {
    if (!command.status()) {
      print_note(fmt::format("the trace is over; waiting for the command (pid {}) to end", command.pid()));
    }
    if (command.wait(signals, INT64_MAX) && signals.stop_requests() == 0) {
      return command.status().value_or(0);
    }
  }
  command.signal(signals.signal_to_forward());
  if (!command.wait(signals, kGraceAfterSignalNs)) {
    print_note(fmt::format("the command (pid {}) is still running", command.pid()));
  }
  return 0;
}

}  // namespace

Result<int> run_trace(const Options& options) {
  Signals signals;
  const Catalog catalog = TRY(wanted_runtimes(options));
  // A stopped tracer would hold up whoever writes to a library that it has a lease on.
  if (options.all) {
    std::signal(SIGTSTP, SIG_IGN);
  }
  if (options.verb == Verb::Top) {
    TRY(Terminal::check());
  }
  TRY(check_can_trace(options));
  const LockManners manners = options.verb != Verb::Serve ? LockManners::Keeps
                              : options.no_yield          ? LockManners::ServesAndKeeps
                                                          : LockManners::ServesAndYields;
  auto lock = TRY(SessionLock::acquire(options.lock_file, manners, options.wait_ns, signals));
  if (!lock) {
    return 0;
  }
  // Either may have changed during a long wait.
  TRY(check_can_trace(options));
  const auto results = TRY(LiveResults::open(options));
  std::optional<Command> command;
  const SessionEnd end = TRY(run_session(options, catalog, *lock, signals, *results, command));
  lock.reset();

  const bool written = results->finish(signals);
  const int verdict = report_failures(end.failed_rules);
  const int status = command ? finish_command(*command, end.reason, options, signals) : 0;
  if (status != 0) {
    return status;
  }
  return written ? verdict : kExitFailure;
}

}  // namespace infertrace
