// Sums up the stream of calls, of one run or of several.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/call_sink.h"
#include "analysis/interval_set.h"
#include "analysis/stats_table.h"
#include "analysis/warning_list.h"

namespace infertrace {

// Gets the stream without the calls of the warm-up, and the summaries between them.
class Reporter : public CallSink {
 public:
  void gpu(const GpuActivity& /*activity*/) override {}
  virtual void summary(const Summary& summary) = 0;
};

struct SummaryOptions {
  GroupBy by = GroupBy::Process;
  std::optional<std::uint64_t> warmup;  // in place of each run's own
  bool periodic = true;                 // report a summary wherever the run asked for one
  bool reset = false;                   // each covers only the time since the last
};

class Summarizer final : public CallSink {
 public:
  Summarizer(SummaryOptions options, Reporter& reporter);

  void start(const RunInfo& run) override;
  void call(const Call& call) override;
  void earlier_call(const Call& call) override { is_warmup(call); }
  void gpu(const GpuActivity& activity) override;
  void note(const Note& note) override;
  void checkpoint(const Checkpoint& checkpoint) override;
  // Reports the final summary.
  void finish();

  // Without those of the warm-up.
  std::uint64_t inferences() const { return inferences_; }
  // Up to the last checkpoint: what the next summary would cover, and everything.
  Summary current(GroupBy by, const std::set<std::int32_t>& pids = {}) const {
    return summarize(periods_.back(), by, pids);
  }
  Summary whole(GroupBy by) const { return summarize(periods_.front(), by, {}); }

 private:
  struct Period {
    StatsTable table;
    std::map<LossCause, std::uint64_t> lost;
    GapTotals gaps;
    Overhead overhead;
    IntervalSet elapsed;
    IntervalSet observed;
  };

  struct Warming {
    std::uint64_t inferences = 0;
    SpanId latest = 0;
  };

  // An inference that is uses up one.
  bool is_warmup(const Call& call);
  void count(const Call& call);
  void count(const GpuActivity& activity);
  void pool_ended();
  Summary summarize(const Period& period, GroupBy by, const std::set<std::int32_t>& pids) const;

  SummaryOptions options_;
  Reporter& reporter_;
  std::vector<Period> periods_;                          // the whole, and with `reset` the present one
  std::unordered_map<SpanId, OperatorTable> operators_;  // of open inferences
  std::map<std::pair<ProcessId, ModelId>, Warming> warmed_;
  std::vector<Checkpoint> latest_;  // of each run
  std::uint64_t warmup_ = 0;
  std::uint64_t inferences_ = 0;
  bool is_system_wide_ = false;
  std::deque<ProcessId> ended_;  // those that still have rows of their own
  bool is_finished_ = false;
  WarningList warnings_;
  std::set<std::string> probed_;
  std::set<std::string> hosts_;
};

}  // namespace infertrace
