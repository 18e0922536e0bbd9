// The threads that write and close, so that the one that drains the ring need not.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <filesystem>
#include <future>

#include "base/files.h"
#include "base/proto_writer.h"
#include "capture/link_closer.h"
#include "recording/frame_reader.h"
#include "recording/frame_writer.h"
#include "recording/schema.h"
#include "sinks/output_queue.h"
#include "tests/unit/threads/sockets.h"

namespace infertrace {
namespace {

TEST(OutputQueueThread, AReaderThatStartsLateGetsEveryLineInOrder) {
  Pipe pipe = std::move(make_pipe().value());
  std::string sent;
  std::future<std::string> received;
  {
    OutputQueue queue(std::move(pipe.write_end));
    for (int line = 0; line < 40'000; ++line) {
      const std::string text = "line " + std::to_string(line) + '\n';
      queue.write(text);
      sent += text;
      // By now the pipe is full.
      if (line == 20'000) {
        EXPECT_LT(queue.bytes_written(), sent.size());
        received = std::async(std::launch::async, [&] { return read_to_end(pipe.read_end); });
      }
    }
    EXPECT_TRUE(queue.flush(kTestPatienceNs));
    EXPECT_EQ(queue.bytes_written(), sent.size());
  }
  EXPECT_TRUE(received.get() == sent);
}

TEST(OutputQueueThread, AFailedWriteReachesTheCaller) {
  OutputQueue queue(Fd(::open("/dev/full", O_WRONLY | O_CLOEXEC)));
  queue.write("line\n");
  EXPECT_TRUE(queue.flush(kTestPatienceNs));
  EXPECT_EQ(queue.error(), ENOSPC);
}

std::unique_ptr<RecordingFile> started_file(const std::string& path) {
  auto file = std::make_unique<RecordingFile>(RecordingTarget{path});
  EXPECT_TRUE(file->prepare() && file->start());
  return file;
}

TEST(FrameWriterThread, FramesReachTheFileInOrder) {
  constexpr int kCount = 500;
  const std::string path = testing::TempDir() + "infertrace-threads-" + std::to_string(::getpid());
  FrameWriter writer(started_file(path));
  for (int frame = 0; frame < kCount; ++frame) {
    EXPECT_TRUE(writer.write({std::to_string(frame)}) && !writer.error());
  }
  EXPECT_TRUE(writer.flush(kTestPatienceNs));
  FrameReader reader = std::move(FrameReader::open(path).value());
  std::filesystem::remove(path);
  for (int frame = 0; frame < kCount; ++frame) {
    ASSERT_EQ(reader.next().value(),
              ProtoWriter().text(schema::Recording::Frames, std::to_string(frame)).bytes());
  }
  EXPECT_FALSE(reader.next().value());
}

TEST(FrameWriterThread, AFullDiskReachesTheCallerAndEndsTheWriting) {
  FrameWriter writer(started_file("/dev/full"));
  EXPECT_TRUE(writer.write({"frame"}));
  EXPECT_TRUE(writer.flush(kTestPatienceNs));
  EXPECT_NE(writer.error().value_or(Error()).message.find("No space left"), std::string::npos);
  EXPECT_FALSE(writer.write({"frame"}));
}

TEST(LinkCloserThreads, EveryDescriptorIsClosedByTheEnd) {
  LinkCloser closer;
  std::vector<Fd> other_ends;
  for (int round = 0; round < 3; ++round) {
    std::vector<Fd> links;
    for (int count = 0; count < 100; ++count) {
      Pipe pipe = std::move(make_pipe().value());
      links.push_back(std::move(pipe.write_end));
      other_ends.push_back(std::move(pipe.read_end));
    }
    closer.close_later(std::move(links));
    closer.advance();
  }
  closer.finish();
  for (const Fd& end : other_ends) {
    pollfd hung_up{end.get()};
    EXPECT_EQ(::poll(&hung_up, 1, 0), 1);
  }
}

}  // namespace
}  // namespace infertrace
