#include "cli/session_loop.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"

namespace infertrace {
namespace {

constexpr std::int64_t kPollNs = 10 * kMillisecond;
constexpr std::int64_t kQuietPollNs = 50 * kMillisecond;
// A recording gets a frame this often.
constexpr std::int64_t kTickNs = 500 * kMillisecond;
// Helpers of a command, such as Python's resource tracker, exit just after it.
constexpr std::int64_t kLingerNs = 300 * kMillisecond;

}  // namespace

StopReason SessionLoop::run(std::int64_t start_ns) {
  const std::int64_t deadline_ns = options.duration_ns ? start_ns + *options.duration_ns : kNever;
  std::int64_t summary_ns = options.interval_ns > 0 ? start_ns + options.interval_ns : kNever;
  std::int64_t tick_ns = start_ns + kTickNs;
  std::vector<WindowSchedule> schedules;
  if (options.windows) {
    schedules.emplace_back(fixed_windows(*options.windows, start_ns, source, analyzer));
  }
  if (options.budget && options.plan.operators) {
    schedules.emplace_back(budget_windows(*options.budget, source, analyzer));
  }
  for (bool backlog = true;;) {
    const std::int64_t until_due_ns = std::min(deadline_ns, summary_ns) - monotonic_ns();
    signals.wait(backlog ? 0 : std::min(source.is_quiet() ? kQuietPollNs : kPollNs, until_due_ns),
                 source.wake_fd());
    backlog = source.collect();
    const std::int64_t now_ns = monotonic_ns();
    if (const auto reason = reason_to_stop(now_ns >= deadline_ns)) {
      return *reason;
    }
    const bool wants_summary = signals.take_summary_request() || now_ns >= summary_ns;
    if (wants_summary || now_ns >= tick_ns) {
      mark(wants_summary ? Action::Summarize : Action::Tick, now_ns);
      tick_ns = now_ns + kTickNs;
    }
    if (now_ns >= summary_ns) {
      summary_ns += (1 + ((now_ns - summary_ns) / options.interval_ns)) * options.interval_ns;
    }
    for (WindowSchedule& schedule : schedules) {
      schedule.advance(now_ns, !backlog);
    }
    if (TopScreen* screen = results.screen()) {
      screen->advance([this] { return results.summarizer().whole(options.grouping()); });
    }
    claim.advance([this](const SummaryRequest& request) { return answer(request); });
  }
}

void SessionLoop::mark(Action action, std::int64_t time_ns) {
  results.check_writers();
  if (options.budget && !options.plan.operators && analyzer.overhead().exceeds(*options.budget)) {
    analyzer.accept(Warning{
        "over_budget",
        fmt::format(
            "the probes cost more than the budget of {:g}%, and none can be thinned "
            "without losing calls; raise --budget, or take them all out for a part of the time with --window",
            100 * *options.budget)});
  }
  if (Exports* exports = results.exports()) {
    exports->note_health(source.health());
  }
  analyzer.accept(Control{action, time_ns});
}

std::string SessionLoop::answer(const SummaryRequest& request) {
  mark(Action::Tick, monotonic_ns());
  const auto format =
      make_format(request.format, false, {[&] { return request.width; }, request.colour, request.by});
  const std::string heading = request.format == OutputFormat::Csv ? format->ready({}) : "";
  return heading + format->summary(results.summarizer().current(request.by, request.pids));
}

std::optional<StopReason> SessionLoop::reason_to_stop(bool time_is_up) {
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
  if (results.failed()) {
    return StopReason::OutputFailed;
  }
  return time_is_up || analyzer.count_reached() ? std::optional(StopReason::Limit) : std::nullopt;
}

}  // namespace infertrace
