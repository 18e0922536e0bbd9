#include "cli/window_schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace infertrace {
namespace {

class FixedWindows final : public WindowPlan {
 public:
  FixedWindows(Windows windows, std::int64_t start_ns, Source& source, Analyzer& analyzer)
      : windows_(windows),
        source_(source),
        analyzer_(analyzer),
        end_ns_(start_ns + windows.length_ns),
        next_ns_(start_ns + windows.period_ns) {}

  bool is_time_to_close(std::int64_t now_ns) override { return now_ns >= end_ns_; }
  bool is_time_to_open(std::int64_t now_ns) override { return now_ns >= next_ns_; }
  void close(std::int64_t now_ns) override { analyzer_.accept(Control{Action::Pause, now_ns}); }
  bool awaits_calls(std::int64_t closed_for_ns, bool caught_up) const override {
    return closed_for_ns < std::max(windows_.length_ns, kSecond) &&
           (!caught_up || analyzer_.has_open_calls());
  }
  void detach() override { source_.pause(); }

  void open(std::int64_t now_ns, bool is_detached) override {
    const std::int64_t start_ns = is_detached ? source_.resume() : now_ns;
    analyzer_.accept(Control{Action::Resume, start_ns});
    end_ns_ = start_ns + windows_.length_ns;
    next_ns_ += (1 + ((start_ns - next_ns_) / windows_.period_ns)) * windows_.period_ns;
  }

 private:
  Windows windows_;
  Source& source_;
  Analyzer& analyzer_;
  std::int64_t end_ns_;
  std::int64_t next_ns_;
};

// The calls' time earns credit, and every hit spends some.
class BudgetWindows final : public WindowPlan {
 public:
  BudgetWindows(double budget, Source& source, Analyzer& analyzer)
      : budget_(budget), source_(source), analyzer_(analyzer) {}

  bool is_time_to_close(std::int64_t /*now_ns*/) override {
    settle();
    return credit_ns_ < (seen_.traced_ns > at_opening_.traced_ns ? 0 : -kDebtWithoutCallsNs);
  }

  bool is_time_to_open(std::int64_t now_ns) override {
    settle();
    const Overhead alone{seen_.hits - at_detaching_.hits, seen_.cost_ns - at_detaching_.cost_ns,
                         seen_.traced_ns - at_detaching_.traced_ns};
    if (is_detached_ && alone.exceeds(budget_)) {
      analyzer_.accept(
          Warning{"over_budget", fmt::format("the probes on inferences alone cost more than the budget of "
                                             "{:g}%, so operators are not probed; raise --budget",
                                             100 * budget_)});
    }
    return is_detached_ && now_ns >= earliest_ns_ && credit_ns_ > 0;
  }

  void close(std::int64_t now_ns) override { analyzer_.accept(Control{Action::PauseDetail, now_ns}); }
  bool awaits_calls(std::int64_t closed_for_ns, bool caught_up) const override {
    return closed_for_ns < kPatienceNs && (!caught_up || analyzer_.awaits_detail());
  }

  void detach() override {
    source_.pause_detail();
    analyzer_.accept(Warning{"operators_paused",
                             "to stay within --budget, operators were probed for only a part of the time"});
    is_detached_ = true;
    at_detaching_ = seen_;
    earliest_ns_ = monotonic_ns() + std::max(kSecond, kRestPerAttach * attach_ns_);
  }

  void open(std::int64_t now_ns, bool /*is_detached*/) override {
    const std::int64_t start_ns = source_.resume_detail();
    analyzer_.accept(Control{Action::ResumeDetail, start_ns});
    is_detached_ = false;
    attach_ns_ = start_ns - now_ns;
    at_opening_ = seen_;
  }

 private:
  static constexpr std::int64_t kPatienceNs = 60 * kSecond;
  // A window should hold a whole inference, but operators may run without any.
  static constexpr double kDebtWithoutCallsNs = 10 * kMillisecond;
  // Attaching takes the tracer's time, and the lock on the target's mappings.
  static constexpr std::int64_t kRestPerAttach = 50;

  // What a quiet hour has saved must not all be spent in one burst.
  double most_credit_ns() const { return budget_ * 10 * kSecond; }

  void settle() {
    const Overhead before = std::exchange(seen_, analyzer_.overhead());
    credit_ns_ += (budget_ * static_cast<double>(seen_.traced_ns - before.traced_ns)) -
                  static_cast<double>(seen_.cost_ns - before.cost_ns);
    credit_ns_ =
        std::clamp(credit_ns_, -std::max(30 * most_credit_ns(), 2 * kDebtWithoutCallsNs), most_credit_ns());
  }

  double budget_;
  Source& source_;
  Analyzer& analyzer_;
  Overhead seen_;
  Overhead at_opening_;
  Overhead at_detaching_;
  bool is_detached_ = false;
  double credit_ns_ = 0;
  std::int64_t attach_ns_ = 0;
  std::int64_t earliest_ns_ = 0;
};

}  // namespace

std::unique_ptr<WindowPlan> fixed_windows(Windows windows, std::int64_t start_ns, Source& source,
                                          Analyzer& analyzer) {
  return std::make_unique<FixedWindows>(windows, start_ns, source, analyzer);
}

std::unique_ptr<WindowPlan> budget_windows(double budget, Source& source, Analyzer& analyzer) {
  return std::make_unique<BudgetWindows>(budget, source, analyzer);
}

void WindowSchedule::advance(std::int64_t now_ns, bool caught_up) {
  if (phase_ == Phase::Observing) {
    if (plan_->is_time_to_close(now_ns)) {
      plan_->close(now_ns);
      closed_ns_ = now_ns;
      phase_ = Phase::Finishing;
    }
  } else if (plan_->is_time_to_open(now_ns)) {
    plan_->open(now_ns, phase_ == Phase::Off);
    phase_ = Phase::Observing;
  } else if (phase_ == Phase::Finishing && !plan_->awaits_calls(now_ns - closed_ns_, caught_up)) {
    plan_->detach();
    phase_ = Phase::Off;
  }
}

}  // namespace infertrace
