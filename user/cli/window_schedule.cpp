#include "cli/window_schedule.h"

#include "base/clock.h"

namespace infertrace {

void WindowSchedule::advance(std::int64_t now_ns, bool caught_up) {
  if (phase_ == Phase::Observing) {
    if (now_ns >= end_ns_) {
      analyzer_.accept(Control{Action::Pause, now_ns});
      phase_ = Phase::Finishing;
    }
  } else if (now_ns >= next_ns_) {
    const std::int64_t start_ns = phase_ == Phase::Off ? source_.resume() : now_ns;
    analyzer_.accept(Control{Action::Resume, start_ns});
    phase_ = Phase::Observing;
    end_ns_ = start_ns + windows_.length_ns;
    next_ns_ += (1 + ((start_ns - next_ns_) / windows_.period_ns)) * windows_.period_ns;
  } else if (phase_ == Phase::Finishing) {
    const bool is_late = now_ns >= end_ns_ + std::max(windows_.length_ns, kSecond);
    if (is_late || (caught_up && !analyzer_.has_open_calls())) {
      source_.pause();
      phase_ = Phase::Off;
    }
  }
}

}  // namespace infertrace
