// Runs top's screen during a trace. It draws from a thread of its own, since a terminal can stall.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "cli/terminal.h"

namespace infertrace {

class TopScreen {
 public:
  explicit TopScreen(GroupBy by) : history_(by), periods_({.by = by, .reset = true}, history_) {}
  TopScreen(const TopScreen&) = delete;
  TopScreen& operator=(const TopScreen&) = delete;
  ~TopScreen() { close(); }

  CallSink& sink() { return periods_; }
  // Takes the screen at first, and then hands it what has changed. Quitting raises SIGINT.
  void advance(const std::function<Summary()>& whole);
  // The rows point into the analyzer, so this must come before its end.
  void close();

 private:
  void run(const std::stop_token& stop);

  History history_;
  Summarizer periods_;
  std::optional<std::pair<std::uint64_t, bool>> handed_;  // the count of periods, and whether only the latest
  std::atomic<bool> wants_latest_ = true;
  std::mutex mutex_;
  std::optional<TopData> fresh_;
  std::jthread thread_;
};

}  // namespace infertrace
