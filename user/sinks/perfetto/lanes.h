// Perfetto gives wrong durations, and no error, for slices that partly overlap on a track, or that start
// together with the inner one written first. Slices come here as they end, and each gets a lane where neither
// happens.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "model/event.h"

namespace infertrace {

struct Slice {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  SpanId parent = 0;
};

class Lanes {
 public:
  // Lane 0 holds nested slices, and each of the others one slice at a time.
  std::size_t place(Slice slice);

 private:
  bool nest(Slice slice);

  std::deque<Slice> outermost_;  // of lane 0, in order; siblings are kept as one
  std::int64_t forgotten_ns_ = INT64_MIN;
  std::vector<std::int64_t> ends_ns_;
};

}  // namespace infertrace
