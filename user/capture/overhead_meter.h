// Estimates what the probes cost the targets. BPF counts the hits and times its own part of each, and the
// kernel's part is measured once, on two functions of the tracer's own.
#pragma once

#include "capture/linker.h"
#include "model/event.h"

namespace infertrace {

struct HitCosts {
  std::int64_t emulated_ns = 0;  // 0 if it could not be measured
  std::int64_t stepped_ns = 0;
  std::int64_t program_ns = 0;  // the mean so far

  // A record's time is taken halfway through the trap and before the step. So this is what an entry adds to
  // its own call, or an exit to the call around it.
  std::int64_t after_ns(const it_header& record) const {
    return ((record.flags & IT_WAS_STEPPED) != 0 ? stepped_ns : emulated_ns) + program_ns;
  }
};

class OverheadMeter {
 public:
  explicit OverheadMeter(BpfTracer& tracer) : tracer_(tracer) {}

  void calibrate(Linker& linker);
  // What has been added since the last time.
  std::optional<Overhead> take();
  const HitCosts& costs() const { return costs_; }

 private:
  BpfTracer& tracer_;
  HitCosts costs_;
  std::int64_t cold_extra_ns_ =
      0;  // for a hit after a pause of IT_COLD_AFTER_NS, and a share of it after less
  it_hits taken_{};
};

}  // namespace infertrace
