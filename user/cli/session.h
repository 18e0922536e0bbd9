// One tracing session, from loading the probes to removing them.
#pragma once

#include <optional>

#include "cli/command.h"
#include "cli/options.h"
#include "cli/printer.h"
#include "symbols/catalog.h"

namespace infertrace {

enum class StopReason : std::uint8_t { Limit, TargetEnded, Signal, OutputFailed };

// Starts COMMAND, if there is one, into `command`. Every probe is gone on return.
Result<StopReason> run_session(const Options& options, const Catalog& catalog, Signals& signals,
                               Printer& printer, std::optional<Command>& command);

}  // namespace infertrace
