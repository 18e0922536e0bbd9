// A running session's hold on the host: the lock, and the socket beside it. An agent lends both to a session
// that asks, with every probe taken out first, and takes them back when that one ends or dies.
#pragma once

#include "analysis/analyzer.h"
#include "cli/control_socket.h"
#include "cli/session_lock.h"

namespace infertrace {

class HostClaim {
 public:
  HostClaim(SessionLock& lock, Source& source, Analyzer& analyzer);

  // Answers requests, and waits for nobody.
  void advance(const std::function<std::string(const SummaryRequest&)>& answer);

 private:
  void listen();
  void lend();
  void take_back();

  SessionLock& lock_;
  Source& source_;
  Analyzer& analyzer_;
  std::unique_ptr<ControlSocket> control_;  // or null
  Fd borrower_;                             // open until it has the lock
  std::optional<std::int64_t> lent_ns_;
};

}  // namespace infertrace
