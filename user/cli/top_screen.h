// Runs top's screen during a trace.
#pragma once

#include "cli/terminal.h"

namespace infertrace {

class TopScreen {
 public:
  explicit TopScreen(GroupBy by) : history_(by), periods_({.by = by, .reset = true}, history_) {}
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen() { close(); }

  CallSink& sink() { return periods_; }
  // Takes the screen at first, and then reads keys and draws what has changed. Quitting raises SIGINT.
  void advance(const std::function<Summary()>& whole);
  void close();

 private:
  History history_;
  Summarizer periods_;
  TopView view_;
  TopData data_;
  std::optional<std::pair<std::uint64_t, bool>>
      data_of_;  // the count of periods, and whether only the latest
  std::optional<Terminal> terminal_;
};

}  // namespace infertrace
