// Takes the probes out after each window, and puts them back for the next.
#pragma once

#include "analysis/analyzer.h"
#include "cli/options.h"

namespace infertrace {

class WindowSchedule {
 public:
  WindowSchedule(Windows windows, std::int64_t start_ns, Source& source, Analyzer& analyzer)
      : windows_(windows),
        source_(source),
        analyzer_(analyzer),
        end_ns_(start_ns + windows.length_ns),
        next_ns_(start_ns + windows.period_ns) {}

  // `caught_up` says that the source has sent all that it had.
  void advance(std::int64_t now_ns, bool caught_up);

 private:
  // While finishing, the probes stay in for the calls that began in the window.
  enum class Phase : std::uint8_t { Observing, Finishing, Off };

  Windows windows_;
  Source& source_;
  Analyzer& analyzer_;
  Phase phase_ = Phase::Observing;
  std::int64_t end_ns_;
  std::int64_t next_ns_;
};

}  // namespace infertrace
