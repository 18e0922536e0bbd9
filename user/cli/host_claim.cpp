#include "cli/host_claim.h"

#include "base/clock.h"
#include "cli/console.h"
#include "cli/off_switch.h"

namespace infertrace {
namespace {

// For a borrower that was stopped before it could take the lock.
constexpr std::int64_t kBorrowerPatienceNs = 5 * kSecond;

}  // namespace

HostClaim::HostClaim(SessionLock& lock, Source& source, Analyzer& analyzer)
    : lock_(lock), source_(source), analyzer_(analyzer) {
  listen();
}

void HostClaim::listen() {
  if (auto control = ControlSocket::listen(lock_.path())) {
    control_ = std::move(*control);
  } else {
    print_note("warning: " + control.error().message);
  }
}

void HostClaim::advance(const std::function<std::string(const SummaryRequest&)>& answer) {
  if (lent_ns_) {
    if ((has_hung_up(borrower_) || monotonic_ns() - *lent_ns_ > kBorrowerPatienceNs) &&
        check_not_disabled() && lock_.try_take()) {
      take_back();
    }
  } else if (control_) {
    control_->serve(answer);
    borrower_ = control_->take_yield_request();
    if (borrower_ && lock_.yields() && !has_hung_up(borrower_)) {
      lend();
    }
  }
}

// What has arrived is counted first, and calls that are still open are counted as lost.
void HostClaim::lend() {
  analyzer_.accept(Control{Action::Pause, monotonic_ns()});
  source_.pause();
  lent_ns_ = monotonic_ns();
  analyzer_.accept(Control{Action::Tick, *lent_ns_});
  control_.reset();
  lock_.release();
  print_note("paused, because another session has asked for the lock");
}

void HostClaim::take_back() {
  lent_ns_.reset();
  borrower_.reset();
  const std::int64_t resumed_ns = source_.resume();
  analyzer_.accept(Control{Action::Resume, resumed_ns});
  analyzer_.accept(Control{Action::Tick, resumed_ns});
  listen();
  print_note("resumed");
}

}  // namespace infertrace
