// All that a live trace makes of its calls: the summaries, which go to stdout or a file, the recording and
// the metrics.
#pragma once

#include "analysis/call_filter.h"
#include "cli/exports.h"
#include "cli/result_file.h"
#include "cli/signals.h"
#include "cli/top_screen.h"
#include "recording/recorder.h"
#include "sinks/output_queue.h"

namespace infertrace {

class LiveResults final : private Output {
 public:
  // Leaves existing files as they are, and starts no thread, until the trace starts.
  static Result<std::unique_ptr<LiveResults>> open(const Options& options);
  LiveResults(const Options& options, std::unique_ptr<ResultFile> file, std::unique_ptr<Recorder> recorder,
              std::unique_ptr<Exports> exports);

  CallSink& sink() { return filter_; }
  Summarizer& summarizer() { return summarizer_; }
  // Null unless the verb is top.
  TopScreen* screen() { return screen_.get(); }
  // Null unless metrics are asked for.
  Exports* exports() { return exports_.get(); }

  // Takes note of what the writers could not write.
  void check_writers();
  void warn_of_filter() { filter_.finish(); }
  bool failed() const { return queue_ && queue_->error() != 0; }
  // Waits until all is written, and prints why if it was not.
  bool finish(Signals& signals);

 private:
  void begin() override { queue_ = std::make_unique<OutputQueue>(file_->begin()); }
  bool is_behind() const override { return queue_->full(); }
  void write(std::string_view text) override;
  void warn(const Warning& warning) override;
  Result<> finish_output(Signals& signals);
  Result<> finish_recording(Signals& signals);

  std::unique_ptr<ResultFile> file_;
  std::unique_ptr<OutputQueue> queue_;
  std::unique_ptr<Recorder> recorder_;  // or null
  std::unique_ptr<Exports> exports_;    // or null
  std::unique_ptr<TopScreen> screen_;   // or null
  std::unique_ptr<Presenter> presenter_;
  Summarizer summarizer_;
  CallSinks sinks_;
  CallFilter filter_;
};

}  // namespace infertrace
