// Sends a trace's results to stdout or a file, and its warnings to stderr.
#pragma once

#include <memory>
#include <optional>

#include "analysis/analyzer.h"
#include "cli/options.h"
#include "cli/signals.h"
#include "sinks/format.h"
#include "sinks/output_queue.h"

namespace infertrace {

class Printer final : public Reporter {
 public:
  // Leaves an existing file as it is until start().
  static Result<std::unique_ptr<Printer>> open(const Options& options);
  Printer(const Options& options, Fd out, bool created);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  // Removes a file that it made for a trace which never started.
  ~Printer() override;

  // Starts the writing thread.
  void start(const Ready& ready);
  bool call(const Call& call) override;
  void summary(const Summary& summary) override;
  void warning(const Warning& warning) override;
  void hint(const Hint& hint) override;

  bool failed() const { return queue_ && queue_->error() != 0; }
  // Waits until all is written. After a stop request it gives up on a reader that takes nothing.
  Result<> finish(Signals& signals);

 private:
  const Options& options_;
  Fd out_;
  bool created_;
  std::unique_ptr<Format> format_;
  std::unique_ptr<OutputQueue> queue_;
};

}  // namespace infertrace
