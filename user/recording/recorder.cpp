#include "recording/recorder.h"

#include "recording/frame_encoder.h"

namespace infertrace {

Result<std::unique_ptr<Recorder>> Recorder::open(const RecordingTarget& target) {
  auto file = std::make_unique<RecordingFile>(target);
  TRY(file->prepare());
  return std::make_unique<Recorder>(std::move(file));
}

Recorder::Recorder(std::unique_ptr<RecordingFile> file)
    : file_(std::move(file)),
      frame_(std::make_unique<FrameEncoder>()),
      lasting_notes_(std::make_unique<FrameEncoder>()) {}

Recorder::~Recorder() = default;

// The first frame is written at once, so that the file is a recording from the start.
void Recorder::start(const RunInfo& run) {
  run_ = run;
  if (const auto started = file_->start(); !started) {
    error_ = started.error();
    return;
  }
  writer_.emplace(std::move(file_));
  checkpoint({.from_ns = run.monotonic_ns, .to_ns = run.monotonic_ns});
}

void Recorder::call(const Call& call) {
  frame_->add(call);
}

void Recorder::gpu(const GpuActivity& activity) {
  frame_->add(activity);
}

void Recorder::note(const Note& note) {
  frame_->add(note);
  if (std::holds_alternative<Warning>(note) || std::holds_alternative<Probing>(note)) {
    lasting_notes_->add(note);
    earlier_notes_.reset();
  }
}

void Recorder::checkpoint(const Checkpoint& checkpoint) {
  const auto frame = std::exchange(frame_, std::make_unique<FrameEncoder>());
  if (!earlier_notes_) {
    earlier_notes_ = std::make_shared<std::string>(lasting_notes_->notes());
  }
  if (writer_ && !writer_->write({frame->finish(run_, frames_++, checkpoint), earlier_notes_})) {
    error_ = Error{"parts of the recording were left out, because its disk could not keep up",
                   "give -w a file on a faster disk"};
  }
}

std::optional<Error> Recorder::error() const {
  const std::optional<Error> failure = writer_ ? writer_->error() : std::nullopt;
  return failure ? failure : error_;
}

}  // namespace infertrace
