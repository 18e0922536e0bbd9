// Takes the signals that steer a trace as readable events, so that none interrupts an attach halfway.
#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/fd.h"

namespace infertrace {

class Signals {
 public:
  // Must be made before any thread, which then inherits the mask.
  Signals();

  // Sleeps until a signal comes, `other_fd` is readable or the time is up.
  void wait(std::int64_t timeout_ns, int other_fd = -1);

  // Waits for a writer. After a stop request it gives up, and returns false, once `advance` makes no
  // progress. `advance` is given how long it may block, and returns how much is done, or nothing when all is.
  bool see_through(const std::function<std::optional<std::uint64_t>(std::int64_t)>& advance);

  // How many of SIGINT, SIGTERM and SIGHUP have come.
  unsigned stop_requests() const { return stop_requests_; }
  // The last of them if a process sent it, or 0 if the terminal did, which sends it to COMMAND too.
  int signal_to_forward() const { return signal_to_forward_; }
  bool take_summary_request() { return std::exchange(summary_requested_, false); }

  // For a child, before it execs.
  void restore() const;

 private:
  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  Fd fd_;
  unsigned stop_requests_ = 0;
  int signal_to_forward_ = 0;
  bool summary_requested_ = false;
};

}  // namespace infertrace
