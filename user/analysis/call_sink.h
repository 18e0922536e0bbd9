// The stream of finished calls, which is what a recording holds. Summaries and exports are made from it
// alone, so a replay gives what the live run gave.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "analysis/summary.h"

namespace infertrace {

struct RunInfo {
  std::uint64_t id = 0;  // random
  std::string host;
  std::string version;
  std::int64_t monotonic_ns = 0;  // its start, on both clocks
  std::int64_t unix_ns = 0;
  // How its summaries were asked for.
  std::optional<GroupBy> by;
  std::uint64_t warmup = 0;
  bool is_system_wide = false;
};

// For a call that was dropped, what its operators took counts for nothing.
using Note = std::variant<Loss, Gap, Warning, Probing, SpanDropped, ProcessEnded, Generation, Overhead>;

enum class CheckpointKind : std::uint8_t { Progress, Summary, Final };

// Closes a stretch of time, which begins where the last one ended.
struct Checkpoint {
  CheckpointKind kind = CheckpointKind::Progress;
  std::int64_t from_ns = 0;
  std::int64_t to_ns = 0;
  bool observed = true;
  std::vector<Call> in_flight;
  std::uint64_t doubtful_calls = 0;  // see OpenCalls
};

// What a call points to, other than its process, lives as long as the sender does.
class CallSink {
 public:
  virtual ~CallSink() = default;
  // Comes before a run's first call. Notes may come earlier.
  virtual void start(const RunInfo& run) = 0;
  virtual void call(const Call& call) = 0;
  // One from before the time that a replay is to cover.
  virtual void earlier_call(const Call& /*call*/) {}
  // It may come before or long after the call that it belongs to.
  virtual void gpu(const GpuActivity& activity) = 0;
  virtual void note(const Note& note) = 0;
  virtual void checkpoint(const Checkpoint& checkpoint) = 0;
};

class CallSinks final : public CallSink {
 public:
  void add(CallSink& sink) { sinks_.push_back(&sink); }

  void start(const RunInfo& run) override { send(&CallSink::start, run); }
  void call(const Call& call) override { send(&CallSink::call, call); }
  void gpu(const GpuActivity& activity) override { send(&CallSink::gpu, activity); }
  void note(const Note& note) override { send(&CallSink::note, note); }
  void checkpoint(const Checkpoint& checkpoint) override { send(&CallSink::checkpoint, checkpoint); }

 private:
  template <typename Item>
  void send(void (CallSink::*method)(const Item&), const Item& item) {
    for (CallSink* sink : sinks_) {
      (sink->*method)(item);
    }
  }

  std::vector<CallSink*> sinks_;
};

}  // namespace infertrace
