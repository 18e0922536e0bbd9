// Writes on a thread of its own, so that a slow reader never stalls the ring buffer.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace infertrace {

class OutputQueue {
 public:
  explicit OutputQueue(Fd out);
  OutputQueue(const OutputQueue&) = delete;
  OutputQueue& operator=(const OutputQueue&) = delete;
  // Does not wait: the thread may be stuck in a write.
  ~OutputQueue();

  // Whether more text would exceed the bound. write() itself never refuses.
  bool full() const;
  void write(std::string_view text);

  // Waits up to `timeout_ns`. Returns true once nothing is left to write, or writing has failed.
  bool flush(std::int64_t timeout_ns);
  std::uint64_t bytes_written() const;
  // The errno of the write that failed, or 0.
  int error() const;

 private:
  struct Shared {
    Fd out;
    std::mutex mutex;
    std::condition_variable changed;
    std::string pending;
    std::uint64_t accepted = 0;
    std::uint64_t written = 0;
    int error = 0;
    bool closed = false;
  };

  static void run(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
};

}  // namespace infertrace
