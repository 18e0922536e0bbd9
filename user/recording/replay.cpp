#include "recording/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "recording/frame_reader.h"

namespace infertrace {

Result<> Replay::play(const RecordedRun& run, CallSink& sink) {
  RunInfo info = run.info;
  info.monotonic_ns = options_.clock.monotonic_ns + (info.unix_ns - options_.clock.unix_ns);
  Progress progress{.placement = {runs_++, info.monotonic_ns - run.info.monotonic_ns},
                    .start_ns = info.monotonic_ns,
                    .reached_ns = info.monotonic_ns};
  info.warmup = run.files.front().first_frame == 0 ? info.warmup : 0;
  sink.start(info);
  for (const RecordedFile& file : run.files) {
    TRY(play_file(file, info, progress, sink));
  }
  if (!progress.ended && progress.reached_ns < options_.to_ns) {
    sink.note(Warning{
        "recording_cut",
        fmt::format("{} stops after {}, before the end of its run: that was killed or still goes on, or the "
                    "rest is cut off or in another file",
                    run.files.back().path, format_duration(progress.reached_ns - progress.start_ns))});
  }
  return {};
}

Result<> Replay::play_file(const RecordedFile& file, const RunInfo& run, Progress& progress, CallSink& sink) {
  FrameReader reader = TRY(FrameReader::open(file.path));
  std::uint64_t malformed = 0;
  std::uint64_t repeated = 0;
  for (std::uint64_t position = 0; const auto content = TRY(reader.next()); position = reader.position()) {
    options_.on_bytes(reader.position() - position);
    const auto header = decode_header(*content);
    TRY(header ? check_version(*header, file.path) : Result<>());
    if (header && header->run.id != run.id) {
      return fail(file.path + " holds more than one run", "name the files apart, without joining them first");
    }
    if (header && header->number < progress.next_frame.value_or(0)) {
      ++repeated;
      continue;
    }
    auto frame = header ? decode_frame(*content, run, progress.placement, dictionary_) : std::nullopt;
    if (dictionary_.is_full()) {
      return fail("the recordings hold too many distinct names", "report fewer files at a time");
    }
    if (!frame) {
      ++malformed;
      continue;
    }
    if (!totals_.add(*frame)) {
      return fail(
          fmt::format("with {}, the recorded times or sizes add up to more than can be counted", file.path),
          "report fewer files at a time; if it is the only one, it is damaged");
    }
    check_sequence(file.path, header->number, frame->checkpoint, progress, sink);
    send(*frame, sink);
  }
  if (reader.damaged_bytes() > 0 || malformed > 0) {
    sink.note(Warning{
        "recording_damaged",
        fmt::format("{} is damaged or cut short: {} could not be read; all its intact frames are used",
                    file.path,
                    malformed > 0 ? counted(malformed, "frame") : counted(reader.damaged_bytes(), "byte"))});
  }
  if (repeated > 0) {
    sink.note(Warning{"recording_repeated",
                      file.path + " repeats calls that were read already; they are counted once"});
  }
  return {};
}

void Replay::check_sequence(const std::string& path, std::uint64_t number, const Checkpoint& stretch,
                            Progress& progress, CallSink& sink) const {
  const auto since_start = [&](std::int64_t time_ns) { return format_duration(time_ns - progress.start_ns); };
  if (number != progress.next_frame.value_or(0) && overlaps(progress.reached_ns, stretch.from_ns)) {
    sink.note(
        progress.next_frame
            ? Warning{"recording_damaged",
                      fmt::format("{} lacks the calls from {} to {} of its run ({})", path,
                                  since_start(progress.reached_ns), since_start(stretch.from_ns),
                                  counted(number - *progress.next_frame, "frame"))}
            : Warning{
                  "recording_partial",
                  fmt::format(
                      "{} starts {} into its run; what came before was rotated away or is in another file",
                      path, since_start(stretch.from_ns))});
  }
  progress.next_frame = number + 1;
  progress.reached_ns = stretch.to_ns;
  progress.ended = stretch.kind == CheckpointKind::Final;
}

void Replay::send(DecodedFrame& frame, CallSink& sink) const {
  for (const CallValues& values : frame.calls) {
    if (overlaps(values.end_ns, values.end_ns)) {
      sink.call(frame.call(values));
    } else if (values.end_ns < options_.from_ns) {
      sink.earlier_call(frame.call(values));
    }
  }
  for (GpuActivity& activity : frame.gpu) {
    if (activity.kind == GpuKind::Watched && overlaps(activity.start_ns, activity.end_ns())) {
      const std::int64_t end_ns = std::min(activity.end_ns(), options_.to_ns);
      activity.start_ns = std::max(activity.start_ns, options_.from_ns);
      activity.duration_ns = end_ns - activity.start_ns;
    }
    if (overlaps(activity.end_ns(), activity.end_ns())) {
      sink.gpu(activity);
    }
  }
  Checkpoint& checkpoint = frame.checkpoint;
  const bool is_in_range = overlaps(checkpoint.from_ns, checkpoint.to_ns);
  for (const Note& note : frame.notes) {
    const auto* generation = std::get_if<Generation>(&note);
    if ((generation != nullptr ? overlaps(generation->end_ns, generation->end_ns) : is_in_range) ||
        std::holds_alternative<Warning>(note) || std::holds_alternative<Probing>(note)) {
      sink.note(note);
    }
  }
  if (!is_in_range) {
    return;
  }
  if (checkpoint.to_ns > options_.to_ns) {
    checkpoint = {.from_ns = checkpoint.from_ns, .to_ns = options_.to_ns, .observed = checkpoint.observed};
  }
  checkpoint.from_ns = std::max(checkpoint.from_ns, options_.from_ns);
  sink.checkpoint(checkpoint);
}

}  // namespace infertrace
