// Turns a frame's bytes back into calls. A frame is checked whole before any of it is used.
#pragma once

#include "analysis/call_sink.h"
#include "recording/dictionary.h"

namespace infertrace {

struct FrameHeader {
  std::uint64_t format_version = 0;  // the rest is read only if this is a known one
  RunInfo run;
  std::uint64_t number = 0;
};

// Empty unless the content is a frame of a recording.
std::optional<FrameHeader> decode_header(std::string_view content);

// How one run's ids and times are made to fit those of the others.
struct RunPlacement {
  std::uint64_t index = 0;
  std::int64_t shift_ns = 0;
};

struct CallValues {
  std::size_t type = 0;
  SpanId id = 0;
  SpanId parent = 0;
  SpanId owner = 0;
  std::int64_t end_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t inner_ns = 0;
  std::int64_t engine_ns = -1;
  std::optional<ThreadTimes> times;
  Circumstances circumstances;
  TokenCounts tokens;
  bool is_thinned = false;
  std::int64_t probes_ns = 0;
};

struct DecodedFrame {
  std::vector<Call> types;
  std::vector<CallValues> calls;
  std::vector<GpuActivity> gpu;
  std::vector<Note> notes;
  Checkpoint checkpoint;

  // Good until the next call of the same type.
  const Call& call(const CallValues& values);
};

// Empty if it is malformed.
std::optional<DecodedFrame> decode_frame(std::string_view content, const RunInfo& run, RunPlacement placement,
                                         Dictionary& dictionary);

}  // namespace infertrace
