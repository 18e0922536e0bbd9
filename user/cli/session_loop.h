// Runs a started trace until something ends it.
#pragma once

#include "cli/host_claim.h"
#include "cli/session.h"
#include "cli/window_schedule.h"

namespace infertrace {

struct SessionLoop {
  static constexpr std::int64_t kNever = INT64_MAX;

  StopReason run(std::int64_t start_ns);

  const Options& options;
  Source& source;
  Analyzer& analyzer;
  Signals& signals;
  LiveResults& results;
  std::optional<Command>& command;
  HostClaim& claim;
  std::int64_t command_ended_ns = kNever;

 private:
  std::optional<StopReason> reason_to_stop(bool time_is_up);
  void mark(Action action, std::int64_t time_ns);
  std::string answer(const SummaryRequest& request);
};

}  // namespace infertrace
