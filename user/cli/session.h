// One tracing session, from loading the probes to removing them.
#pragma once

#include <optional>

#include "cli/command.h"
#include "cli/live_results.h"
#include "cli/session_lock.h"
#include "symbols/catalog.h"

namespace infertrace {

enum class StopReason : std::uint8_t { Limit, TargetEnded, Signal, OutputFailed };

struct SessionEnd {
  StopReason reason = StopReason::Limit;
  std::vector<std::string> failed_rules;
};

// Starts COMMAND, if there is one, into `command`. Every probe is gone on return.
Result<SessionEnd> run_session(const Options& options, const Catalog& catalog, SessionLock& lock,
                               Signals& signals, LiveResults& results, std::optional<Command>& command);

}  // namespace infertrace
