#include "cli/signals.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"

namespace infertrace {

Signals::Signals() {
  sigset_t mask{};
  ::sigemptyset(&mask);
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    ::sigaddset(&mask, number);
  }
  // Under nohup a hang-up stays ignored.
  struct sigaction hangup{};
  if (::sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) {
    ::sigaddset(&mask, SIGHUP);
  }
  // An inherited SIG_IGN would make the kernel discard COMMAND's exit status.
  const struct sigaction by_default{};
  ::sigaction(SIGCHLD, &by_default, &original_child_action_);
  ::sigprocmask(SIG_BLOCK, &mask, &original_mask_);
  fd_ = Fd(::signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK));
}

void Signals::wait(std::int64_t timeout_ns, int other_fd) {
  std::array<pollfd, 2> watched = {pollfd{fd_.get(), POLLIN, 0}, pollfd{other_fd, POLLIN, 0}};
  timeout_ns = std::max<std::int64_t>(timeout_ns, 0);
  const timespec timeout{timeout_ns / kSecond, timeout_ns % kSecond};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
  signalfd_siginfo info{};
  while (::read(fd_.get(), &info, sizeof info) == sizeof info) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGUSR1) {
      summary_requested_ = true;
    } else if (number == SIGINT || number == SIGTERM || number == SIGHUP) {
      ++stop_requests_;
      signal_to_forward_ = info.ssi_code == SI_KERNEL ? 0 : number;
    }
  }
}

bool Signals::see_through(const std::function<std::optional<std::uint64_t>(std::int64_t)>& advance) {
  constexpr std::int64_t kPatienceNs = 500 * kMillisecond;
  for (auto done = advance(0); done;) {
    const auto before = std::exchange(done, advance(kPatienceNs));
    wait(0);
    if (done == before && stop_requests_ > 0) {
      return false;
    }
  }
  return true;
}

void Signals::restore() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace infertrace
