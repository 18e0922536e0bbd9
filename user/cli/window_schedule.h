// Takes probes out after each window, and puts them back for the next.
#pragma once

#include <memory>

#include "analysis/analyzer.h"
#include "cli/options.h"

namespace infertrace {

// Which probes, and when.
class WindowPlan {
 public:
  virtual ~WindowPlan() = default;
  virtual bool is_time_to_close(std::int64_t now_ns) = 0;
  virtual bool is_time_to_open(std::int64_t now_ns) = 0;
  // No more calls are taken, but the probes stay for those that are open.
  virtual void close(std::int64_t now_ns) = 0;
  virtual bool awaits_calls(std::int64_t closed_for_ns, bool caught_up) const = 0;
  virtual void detach() = 0;
  virtual void open(std::int64_t now_ns, bool is_detached) = 0;
};

// All probes, for --window.
std::unique_ptr<WindowPlan> fixed_windows(Windows windows, std::int64_t start_ns, Source& source,
                                          Analyzer& analyzer);
// Those on operators, for as much of the time as keeps the overhead under a fraction of the calls' time.
std::unique_ptr<WindowPlan> budget_windows(double budget, Source& source, Analyzer& analyzer);

// The first window is open from the start.
class WindowSchedule {
 public:
  explicit WindowSchedule(std::unique_ptr<WindowPlan> plan) : plan_(std::move(plan)) {}

  // `caught_up` says that the source has sent all that it had.
  void advance(std::int64_t now_ns, bool caught_up);

 private:
  enum class Phase : std::uint8_t { Observing, Finishing, Off };

  std::unique_ptr<WindowPlan> plan_;
  Phase phase_ = Phase::Observing;
  std::int64_t closed_ns_ = 0;
};

}  // namespace infertrace
