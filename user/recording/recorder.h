// Saves the stream of calls, with one frame for each checkpoint.
#pragma once

#include <memory>

#include "analysis/call_sink.h"
#include "recording/frame_writer.h"

namespace infertrace {

class FrameEncoder;

class Recorder final : public CallSink {
 public:
  // Leaves an existing file as it is until start(), which also starts a thread.
  static Result<std::unique_ptr<Recorder>> open(const RecordingTarget& target);
  explicit Recorder(std::unique_ptr<RecordingFile> file);
  ~Recorder() override;

  void start(const RunInfo& run) override;
  void call(const Call& call) override;
  void gpu(const GpuActivity& activity) override;
  void note(const Note& note) override;
  void checkpoint(const Checkpoint& checkpoint) override;

  bool flush(std::int64_t timeout_ns) { return !writer_ || writer_->flush(timeout_ns); }
  // Why the recording lacks something, if it does.
  std::optional<Error> error() const;

 private:
  std::unique_ptr<RecordingFile> file_;  // until the start
  std::optional<FrameWriter> writer_;
  std::unique_ptr<FrameEncoder> frame_;
  std::unique_ptr<FrameEncoder> lasting_notes_;
  std::shared_ptr<const std::string> earlier_notes_;
  RunInfo run_;
  std::uint64_t frames_ = 0;
  std::optional<Error> error_;
};

}  // namespace infertrace
