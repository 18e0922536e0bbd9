// Compresses frames and writes them on a thread of its own, so that a slow disk never stalls the ring buffer.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "recording/recording_file.h"

namespace infertrace {

struct EncodedFrame {
  std::string fields;
  std::shared_ptr<const std::string> earlier_notes;  // further fields, in case it opens a new file
};

class FrameWriter {
 public:
  // Starts the thread.
  explicit FrameWriter(std::unique_ptr<RecordingFile> file);
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;
  // Does not wait: the thread may be stuck in a write.
  ~FrameWriter();

  // Returns false, and drops the frame, if too much is waiting.
  bool write(EncodedFrame frame);
  // Waits up to `timeout_ns`. Returns true once nothing is left to write, or writing has failed.
  bool flush(std::int64_t timeout_ns);
  std::optional<Error> error() const;

 private:
  struct Shared {
    std::unique_ptr<RecordingFile> file;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<EncodedFrame> queue;
    std::size_t waiting_bytes = 0;  // also of the frame being written
    std::optional<Error> error;
    bool closed = false;
  };

  static void run(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
};

}  // namespace infertrace
