// Whatever becomes of a file's bytes, its intact frames are read and its loss is reported.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "base/files.h"
#include "recording/frame_reader.h"
#include "recording/recorder.h"
#include "recording/replay.h"

namespace infertrace {
namespace {

constexpr std::size_t kFrames = 4;  // with calls, after the one that opens the file
constexpr std::size_t kCallsPerFrame = 5;

struct Replayed final : CallSink {
  void start(const RunInfo& /*run*/) override {}
  void call(const Call& /*call*/) override { ++calls; }
  void gpu(const GpuActivity& /*activity*/) override {}
  void note(const Note& note) override { warnings += std::holds_alternative<Warning>(note) ? 1 : 0; }
  void checkpoint(const Checkpoint& /*checkpoint*/) override {}

  bool refused = false;
  std::size_t calls = 0;
  std::size_t warnings = 0;
};

class Recordings : public testing::Test {
 public:
  void SetUp() override {
    const std::string name = "run";
    const ModelDefined model{1, "runtime", "net", "/net", ModelSource::Load};
    Call call{{.process = 1, .name = 1, .batch = 2}, std::make_shared<ProcessDefined>(1, 42), &model, &name};
    const auto recorder = *Recorder::open({path});
    recorder->start({.id = 7});
    for (std::int64_t frame = 0; frame < std::int64_t{kFrames}; ++frame) {
      for (std::size_t index = 0; index < kCallsPerFrame; ++index) {
        call.duration_ns = static_cast<std::int64_t>(++call.begin.id * 1234);
        recorder->call(call);
      }
      recorder->checkpoint({frame + 1 == kFrames ? CheckpointKind::Final : CheckpointKind::Progress,
                            frame * kSecond, (frame + 1) * kSecond});
    }
    ASSERT_TRUE(recorder->flush(60 * kSecond));
    bytes = *read_file(path, 1U << 20);
    for (FrameReader reader = *FrameReader::open(path); *reader.next();) {
      frame_ends.push_back(reader.position());
    }
    ASSERT_EQ(frame_ends.size(), kFrames + 1);
  }
  void TearDown() override { std::filesystem::remove(path); }

  Replayed replay(const std::string& content) const {
    std::ofstream(path, std::ios::binary) << content;
    Replayed replayed;
    const auto runs = find_runs({path});
    replayed.refused =
        !runs || !Replay({.on_bytes = [](std::uint64_t /*bytes*/) {}}).play(runs->front(), replayed);
    return replayed;
  }

  Replayed record_and_replay(const std::function<void(Recorder&)>& fill) const {
    const auto recorder = *Recorder::open({path});
    recorder->start({.id = 7});
    fill(*recorder);
    recorder->checkpoint({CheckpointKind::Final});
    EXPECT_TRUE(recorder->flush(60 * kSecond));
    return replay(*read_file(path, 1U << 20));
  }

  std::size_t frames_before(std::size_t offset) const {
    return std::ranges::upper_bound(frame_ends, offset) - frame_ends.begin();
  }

  std::string path = testing::TempDir() + "infertrace-" + std::to_string(::getpid()) + ".itrace";
  std::string bytes;
  std::vector<std::size_t> frame_ends;
};

TEST_F(Recordings, ACutAtAnyByteKeepsEveryFrameBeforeIt) {
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    const Replayed replayed = replay(bytes.substr(0, size));
    const std::size_t frames = frames_before(size);
    ASSERT_EQ(replayed.refused, frames == 0) << size;
    ASSERT_EQ(replayed.calls, frames > 0 ? (frames - 1) * kCallsPerFrame : 0) << size;
    ASSERT_EQ(replayed.warnings > 0, frames > 0 && size < bytes.size()) << size;
  }
}

TEST_F(Recordings, DamageToAnyByteCostsAtMostItsFrame) {
  for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
    std::string damaged = bytes;
    damaged[offset] = static_cast<char>(~damaged[offset]);
    const Replayed replayed = replay(damaged);
    ASSERT_FALSE(replayed.refused) << offset;
    ASSERT_EQ(replayed.calls, (frames_before(offset) == 0 ? kFrames : kFrames - 1) * kCallsPerFrame)
        << offset;
    ASSERT_GT(replayed.warnings, 0U) << offset;
  }
}

TEST_F(Recordings, TimesWhoseSumWouldOverflowAreRefused) {
  const std::string name = "run";
  Call call{{.kind = SpanKind::Custom, .process = 1, .name = 1},
            std::make_shared<ProcessDefined>(1),
            nullptr,
            &name};
  call.duration_ns = 1LL << 52;
  for (const std::size_t calls : {1023, 1024}) {
    const Replayed replayed = record_and_replay([&](Recorder& recorder) {
      for (call.begin.id = 1; call.begin.id <= calls; ++call.begin.id) {
        recorder.call(call);
      }
    });
    EXPECT_EQ(replayed.refused, calls == 1024);
  }
}

TEST_F(Recordings, OneProcessWithAbsurdGpuFiguresDoesNotCostTheFrame) {
  const Replayed replayed = record_and_replay([](Recorder& recorder) {
    recorder.gpu({.kind = GpuKind::Allocation,
                  .process = std::make_shared<ProcessDefined>(1),
                  .memory_bytes = 1LL << 60});
  });
  EXPECT_FALSE(replayed.refused);
  EXPECT_EQ(replayed.warnings, 0U);
}

}  // namespace
}  // namespace infertrace
