#include "cli/live_results.h"

#include "cli/console.h"
#include "cli/invoker.h"

namespace infertrace {

Result<std::unique_ptr<LiveResults>> LiveResults::open(const Options& options) {
  auto exports = TRY(Exports::open(options));
  auto file = TRY(ResultFile::open(options.output));
  std::unique_ptr<Recorder> recorder;
  if (!options.write.empty()) {
    RecordingTarget target{options.write, options.max_bytes};
    if (const auto user = sudo_invoker()) {
      target.uid = user->uid;
      target.gid = user->gid;
    }
    recorder = TRY(Recorder::open(target));
  }
  return std::make_unique<LiveResults>(options, std::move(file), std::move(recorder), std::move(exports));
}

// The recording comes first, so that it is in place by the time `ready` can be read.
LiveResults::LiveResults(const Options& options, std::unique_ptr<ResultFile> file,
                         std::unique_ptr<Recorder> recorder, std::unique_ptr<Exports> exports)
    : file_(std::move(file)),
      recorder_(std::move(recorder)),
      exports_(std::move(exports)),
      presenter_(make_presenter(options, file_->style(options.grouping()), *this)),
      summarizer_({.by = options.grouping(), .periodic = options.verb != Verb::Top, .reset = options.reset},
                  *presenter_),
      filter_(options.filter, sinks_) {
  if (recorder_) {
    sinks_.add(*recorder_);
  }
  if (exports_) {
    exports_->add_to(sinks_);
  }
  sinks_.add(summarizer_);
  if (options.verb == Verb::Top) {
    screen_ = std::make_unique<TopScreen>(options.grouping());
    sinks_.add(screen_->sink());
  }
}

void LiveResults::write(std::string_view text) {
  if (!text.empty()) {
    queue_->write(text);
  }
}

void LiveResults::warn(const Warning& warning) {
  print_note("warning: " + warning.message);
}

void LiveResults::check_writers() {
  if (const std::uint64_t dropped = presenter_->take_dropped(); dropped > 0) {
    sinks_.note(Loss{LossCause::SlowOutput, dropped});
  }
  if (const auto error = recorder_ ? recorder_->error() : std::nullopt) {
    summarizer_.note(Warning{"recording_failed", error->message + "; the trace goes on"});
  }
}

Result<> LiveResults::finish_output(Signals& signals) {
  const auto advance = [&](std::int64_t wait_ns) {
    return queue_->flush(wait_ns) ? std::nullopt : std::optional(queue_->bytes_written());
  };
  if (!signals.see_through(advance)) {
    return fail("gave up writing results, because nothing is reading them", "write to a file with -o FILE");
  }
  return failed() ? fail(file_->error(queue_->error())) : Result<>();
}

// A disk may pause for longer than a reader is waited for.
Result<> LiveResults::finish_recording(Signals& signals) {
  constexpr std::uint64_t kPatientRounds = 20;
  std::uint64_t rounds = 0;
  const auto advance = [&](std::int64_t wait_ns) {
    return recorder_->flush(wait_ns) ? std::nullopt : std::optional(std::min(++rounds, kPatientRounds));
  };
  if (!signals.see_through(advance)) {
    return fail("gave up writing the end of the recording, because its disk or reader takes nothing",
                "give -w a file on a local disk");
  }
  const auto error = recorder_->error();
  return error ? fail(*error) : Result<>();
}

bool LiveResults::finish(Signals& signals) {
  bool is_whole = true;
  for (const Result<>& written :
       {finish_output(signals), recorder_ ? finish_recording(signals) : Result<>()}) {
    if (!written) {
      print_error(written.error());
      is_whole = false;
    }
  }
  if (exports_) {
    exports_->finish();
  }
  return is_whole;
}

}  // namespace infertrace
