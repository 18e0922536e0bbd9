// Recordings, from their bytes to each output and to a comparison.
#include <zstd.h>

#include "analysis/comparison.h"
#include "base/proto_writer.h"
#include "recording/frame_reader.h"
#include "recording/replay.h"
#include "recording/schema.h"
#include "sinks/comparison_format.h"
#include "tests/fuzz/checked_outputs.h"
#include "tests/fuzz/fuzz_targets.h"
#include "tests/unit/support/memory_file.h"

namespace infertrace::fuzz {
namespace {

constexpr std::string_view kBetweenFrames = "#frame#";

std::string compressed_frame(std::string_view fields) {
  static ZSTD_CCtx* const kContext = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(kContext, ZSTD_c_checksumFlag, 1);
  const std::string content = ProtoWriter().text(schema::Recording::Frames, fields).bytes();
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  frame.resize(ZSTD_compress2(kContext, frame.data(), frame.size(), content.data(), content.size()));
  return frame;
}

bool play(Replay& replay, const RecordedRun& run, CallSink& sink) {
  const Result<> played = replay.play(run, sink);
  check(played || !played.error().hint.empty(), "an error says what to do");
  return played.has_value();
}

void compare_with_itself(Replay& replay, const RecordedRun& run) {
  Runs runs(1);
  Summarizer summarizer({.by = GroupBy::Model, .periodic = false}, runs.front());
  if (!play(replay, run, summarizer)) {
    return;
  }
  summarizer.finish();
  const Comparison comparison = compare(runs, runs, {});
  comparison_json(comparison);
  comparison_table(comparison, {100, false});
  for (const Compared& row : comparison.rows) {
    for (const Change& change : row.changes) {
      check(change.verdict() != Verdict::Better && change.verdict() != Verdict::Worse,
            "a run does not differ from itself");
    }
  }
}

}  // namespace

// A checksum would stop every mutation, so the input is a byte of choices and then frames before compression.
void recording(std::string_view input) {
  constexpr std::uint8_t kFirstComparison = 224;
  const auto choices = take_value<std::uint8_t>(input);
  std::string bytes;
  for (; !input.empty(); take_bytes(input, kBetweenFrames.size())) {
    bytes += compressed_frame(take_bytes(input, input.find(kBetweenFrames)));
  }
  const MemoryFile file(bytes);
  const auto runs = find_runs({file.path()});
  if (!runs) {
    check(!runs.error().hint.empty(), "an error says what to do");
    return;
  }
  Replay replay({.clock = runs->front().info, .on_bytes = [](std::uint64_t /*bytes*/) {}});
  if (choices >= kFirstComparison) {
    compare_with_itself(replay, runs->front());
  } else if (CheckedOutput output(choices); play(replay, runs->front(), output.sink())) {
    output.finish();
  }
}

void recording_file(std::string_view input) {
  const MemoryFile file(input);
  FrameReader reader = std::move(FrameReader::open(file.path()).value());
  std::uint64_t intact_bytes = 0;
  while (const auto content = reader.next().value()) {
    check(reader.position() - reader.damaged_bytes() > intact_bytes, "each frame takes up bytes");
    intact_bytes = reader.position() - reader.damaged_bytes();
    decode_header(*content);
  }
  check(intact_bytes + reader.damaged_bytes() == input.size(),
        "each byte is in a frame or counts as damaged");
}

}  // namespace infertrace::fuzz
