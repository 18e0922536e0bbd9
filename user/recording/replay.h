// Sends the calls of recorded runs to a sink, one frame at a time, and says what the files lack.
#pragma once

#include <functional>

#include "recording/recording_set.h"
#include "recording/replay_totals.h"

namespace infertrace {

struct ReplayOptions {
  RunInfo clock;  // the run on whose monotonic clock all times are given
  // Calls that end in this range.
  std::int64_t from_ns = INT64_MIN;
  std::int64_t to_ns = INT64_MAX;
  std::function<void(std::uint64_t)> on_bytes;  // is told how many more have been read
};

// Calls point into it, so it must outlive the summaries.
class Replay {
 public:
  explicit Replay(ReplayOptions options) : options_(std::move(options)) {}

  Result<> play(const RecordedRun& run, CallSink& sink);

 private:
  struct Progress {
    RunPlacement placement;
    std::optional<std::uint64_t> next_frame;
    std::int64_t start_ns = 0;
    std::int64_t reached_ns = 0;
    bool ended = false;
  };

  Result<> play_file(const RecordedFile& file, const RunInfo& run, Progress& progress, CallSink& sink);
  void check_sequence(const std::string& path, std::uint64_t number, const Checkpoint& stretch,
                      Progress& progress, CallSink& sink) const;
  void send(DecodedFrame& frame, CallSink& sink) const;
  bool overlaps(std::int64_t from_ns, std::int64_t to_ns) const {
    return to_ns >= options_.from_ns && from_ns <= options_.to_ns;
  }

  ReplayOptions options_;
  Dictionary dictionary_;
  ReplayTotals totals_;
  std::uint64_t runs_ = 0;
};

}  // namespace infertrace
