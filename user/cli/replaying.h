// What `report` and `diff` share: how options apply to recordings, the progress line, and the output.
#pragma once

#include "cli/result_file.h"
#include "recording/replay.h"

namespace infertrace {

// Shows on stderr how far the reading has come, once it has taken a while.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void expect(const std::vector<RecordedRun>& runs);
  void advance(std::uint64_t bytes);
  void clear();

 private:
  std::uint64_t total_ = 0;
  std::uint64_t done_ = 0;
  std::optional<std::int64_t> due_ns_;
  bool is_shown_ = false;
};

// Unlike a live trace's, it waits for a slow reader.
class BlockingOutput final : public Output {
 public:
  static Result<std::unique_ptr<BlockingOutput>> open(const Options& options, ProgressLine& progress);
  BlockingOutput(std::unique_ptr<ResultFile> file, ProgressLine& progress)
      : file_(std::move(file)), progress_(progress) {}

  const ResultFile& file() const { return *file_; }
  bool is_behind() const override { return error_ != 0; }
  void write(std::string_view text) override;
  void warn(const Warning& warning) override;
  Result<> finish();

 private:
  void flush();

  std::unique_ptr<ResultFile> file_;
  ProgressLine& progress_;
  Fd out_;
  std::string pending_;
  int error_ = 0;
};

// Times are on the clock of `first`, and --from and --to count from its start.
Result<ReplayOptions> replay_options(const Options& options, const RecordedRun& first,
                                     ProgressLine& progress);

}  // namespace infertrace
