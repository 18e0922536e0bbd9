#include "capture/link_closer.h"

#include <chrono>
#include <iterator>

namespace infertrace {
namespace {

constexpr std::size_t kMaxThreads = 64;

}  // namespace

void LinkCloser::close_later(std::vector<Fd> links) {
  queued_.insert(queued_.end(), std::make_move_iterator(links.begin()), std::make_move_iterator(links.end()));
}

void LinkCloser::advance() {
  running_.remove_if([](const std::future<void>& task) {
    return task.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
  });
  while (!queued_.empty() && running_.size() < kMaxThreads) {
    const std::size_t share = 1 + (queued_.size() / kMaxThreads);
    const auto first = queued_.end() - static_cast<std::ptrdiff_t>(share);
    std::vector<Fd> batch(std::make_move_iterator(first), std::make_move_iterator(queued_.end()));
    queued_.erase(first, queued_.end());
    // Where no thread can be started the task is deferred, and dropping it closes its links.
    running_.push_back(std::async([links = std::move(batch)]() mutable { links.clear(); }));
  }
}

void LinkCloser::finish() {
  while (!queued_.empty() || !running_.empty()) {
    advance();
    running_.clear();
  }
}

}  // namespace infertrace
