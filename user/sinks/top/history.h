// The latest periods of a trace, from which top shows how things are now.
#pragma once

#include <deque>

#include "analysis/summarizer.h"

namespace infertrace {

struct TopRow {
  Row row;  // with the figures of the time that is shown
  std::string title;
  std::optional<double> rate;
  std::vector<double> rates;  // of each of the latest periods, the oldest first
};

struct TopData {
  std::vector<TopRow> rows;
  std::int64_t start_ns = 0;
  std::int64_t elapsed_ns = 0;
  bool is_latest = true;
  std::vector<Warning> warnings;
};

// Takes summaries that each cover their own period.
class History final : public Reporter {
 public:
  static constexpr std::size_t kPeriodsKept = 20;
  static constexpr std::size_t kPeriodsShown = 10;

  explicit History(GroupBy by) : by_(by) {}

  void start(const RunInfo& /*run*/) override {}
  void call(const Call& /*call*/) override {}
  void note(const Note& /*note*/) override {}
  void checkpoint(const Checkpoint& /*checkpoint*/) override {}
  void summary(const Summary& summary) override;

  std::uint64_t periods() const { return count_; }
  // Every row of `whole`, with its own figures or with those of the latest periods.
  TopData view(const Summary& whole, bool only_latest) const;

 private:
  using Key = std::tuple<const ModelDefined*, std::string, Timing, std::optional<std::int32_t>, Labels>;
  struct Period {
    std::int64_t elapsed_ns = 0;
    std::int64_t observed_ns = 0;
    std::map<Key, Row> rows;
  };

  Key key_of(const Row& row) const;

  std::deque<Period> periods_;
  std::uint64_t count_ = 0;
  GroupBy by_;
};

}  // namespace infertrace
