#include "cli/replaying.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/files.h"
#include "cli/console.h"

namespace infertrace {

void ProgressLine::expect(const std::vector<RecordedRun>& runs) {
  for (const RecordedRun& run : runs) {
    for (const RecordedFile& file : run.files) {
      total_ += file.size;
    }
  }
}

// A log gets a line now and then, and a terminal one that is rewritten.
void ProgressLine::advance(std::uint64_t bytes) {
  done_ += bytes;
  const std::int64_t now_ns = monotonic_ns();
  due_ns_ = due_ns_.value_or(now_ns + kSecond);
  if (now_ns < *due_ns_) {
    return;
  }
  is_shown_ = ::isatty(STDERR_FILENO) != 0;
  due_ns_ = now_ns + (is_shown_ ? 200 * kMillisecond : 5 * kSecond);
  write_all(STDERR_FILENO,
            fmt::format("infertrace: read {}%{}", std::min<std::uint64_t>(100 * done_ / total_, 100),
                        is_shown_ ? '\r' : '\n'));
}

void ProgressLine::clear() {
  if (std::exchange(is_shown_, false)) {
    write_all(STDERR_FILENO, "\x1b[K");
  }
}

Result<std::unique_ptr<BlockingOutput>> BlockingOutput::open(const Options& options, ProgressLine& progress) {
  auto file = TRY(ResultFile::open(options.output));
  if (file->is_terminal() &&
      (options.format == OutputFormat::Perfetto || options.format == OutputFormat::Html)) {
    return fail("this format is not for a terminal", "add -o FILE", ErrorKind::Usage);
  }
  return std::make_unique<BlockingOutput>(std::move(file), progress);
}

void BlockingOutput::write(std::string_view text) {
  constexpr std::size_t kBatchBytes = 1U << 16;
  pending_ += text;
  if (pending_.size() >= kBatchBytes) {
    flush();
  }
}

void BlockingOutput::flush() {
  if (!out_) {
    out_ = file_->begin();
  }
  if (file_->is_terminal()) {
    progress_.clear();
  }
  if (error_ == 0 && !write_all(out_.get(), pending_)) {
    error_ = errno;
  }
  pending_.clear();
}

void BlockingOutput::warn(const Warning& warning) {
  progress_.clear();
  print_note("warning: " + warning.message);
}

Result<> BlockingOutput::finish() {
  progress_.clear();
  flush();
  return error_ != 0 ? fail(file_->error(error_)) : Result<>();
}

Result<ReplayOptions> replay_options(const Options& options, const RecordedRun& first,
                                     ProgressLine& progress) {
  const RunInfo& clock = first.info;
  const auto time_of = [&](const std::optional<Moment>& moment, std::int64_t otherwise) {
    return moment ? clock.monotonic_ns + moment->time_ns - (moment->is_unix ? clock.unix_ns : 0) : otherwise;
  };
  ReplayOptions replay{clock, time_of(options.from, INT64_MIN), time_of(options.to, INT64_MAX),
                       [&progress](std::uint64_t bytes) { progress.advance(bytes); }};
  if (replay.from_ns >= replay.to_ns) {
    return fail("--from is not before --to", "swap them", ErrorKind::Usage);
  }
  return replay;
}

}  // namespace infertrace
