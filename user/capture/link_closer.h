// Closing a link waits for the kernel's readers, which takes up to 100 ms. This does it off the thread that
// drains the ring, and several at once, so that they share the wait.
#pragma once

#include <future>
#include <list>
#include <vector>

#include "base/fd.h"

namespace infertrace {

class LinkCloser {
 public:
  void close_later(std::vector<Fd> links);
  // Starts on what is queued, as far as threads are free.
  void advance();
  void finish();

 private:
  std::vector<Fd> queued_;
  std::list<std::future<void>> running_;
};

}  // namespace infertrace
