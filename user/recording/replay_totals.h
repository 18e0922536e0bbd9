// Adds up all that a replay hands on. No sum that analysis makes can be larger, so none overflows.
#pragma once

#include "recording/frame_decoder.h"

namespace infertrace {

class ReplayTotals {
 public:
  // Returns false once a total is too large.
  bool add(const DecodedFrame& frame);

 private:
  void add(const CallValues& call);
  void add(const GpuActivity& activity);
  void add(const Note& note);

  double time_ns_ = 0;
  double amount_ = 0;  // of bytes, tokens and other counts that one record can hold many of
};

}  // namespace infertrace
