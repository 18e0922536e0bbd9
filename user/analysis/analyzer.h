// Turns events into calls and summaries. It reads no clock and no process, so the same events always give
// the same output.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "analysis/open_calls.h"
#include "analysis/stats_table.h"
#include "model/source.h"

namespace infertrace {

class Reporter {
 public:
  virtual ~Reporter() = default;
  // Returns false if the call had to be left out of the output.
  virtual bool call(const Call& call) = 0;
  virtual void summary(const Summary& summary) = 0;
  // Once for each distinct warning, when it first arises.
  virtual void warning(const Warning& warning) = 0;
  virtual void hint(const Hint& hint) = 0;
};

struct AnalysisOptions {
  GroupBy by = GroupBy::Process;
  std::string host;
  std::optional<std::uint64_t> count;  // of inferences to stop after
};

class Analyzer final : public EventSink {
 public:
  Analyzer(AnalysisOptions options, Reporter& reporter) : options_(std::move(options)), reporter_(reporter) {}

  void accept(const Event& event) override;

  // From then on nothing more is counted.
  bool count_reached() const { return count_reached_ns_.has_value(); }
  const std::set<std::string>& probed() const { return probed_; }

 private:
  void on(const ProcessDefined& event) { open_.define(event); }
  void on(const ProcessEnded& event) { open_.forget(event.id); }
  void on(const ModelDefined& event) { open_.define(event); }
  void on(const NameDefined& event) { open_.define(event); }
  void on(const StackDefined& event) { open_.define(event); }
  void on(const Hint& event) { reporter_.hint(event); }
  void on(const Probing& event) { probed_.insert(event.what); }
  void on(const SpanBegin& event) { open_.begin(event); }
  void on(const SpanEnd& event);
  void on(const SpanDropped& event);
  void on(const Loss& event) { lost_[event.cause] += event.count; }
  void on(const Gap& event);
  void on(const Warning& event);
  // Calls end in the order of their events, so nothing waits for a watermark.
  void on(const Watermark& /*event*/) {}
  void on(const Control& event);

  Summary summarize(const Control& control) const;

  AnalysisOptions options_;
  Reporter& reporter_;
  OpenCalls open_;
  StatsTable table_;
  std::int64_t start_ns_ = 0;
  std::uint64_t inferences_ = 0;
  std::optional<std::int64_t> count_reached_ns_;
  std::map<LossCause, std::uint64_t> lost_;
  GapTotals gaps_;
  std::vector<Warning> warnings_;
  std::set<std::string> probed_;
};

}  // namespace infertrace
