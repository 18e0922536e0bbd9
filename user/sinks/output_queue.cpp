#include "sinks/output_queue.h"

#include <chrono>
#include <climits>
#include <thread>

#include "base/files.h"

namespace infertrace {
namespace {

constexpr std::uint64_t kMaxQueuedBytes = 16U << 20;

// Whole lines that a pipe takes in one piece, so that another writer's text cannot land inside one.
std::string_view next_piece(std::string_view text) {
  const std::size_t last_newline = text.rfind('\n', PIPE_BUF - 1);
  return text.substr(0, last_newline == std::string_view::npos ? PIPE_BUF : last_newline + 1);
}

}  // namespace

OutputQueue::OutputQueue(Fd out) : shared_(std::make_shared<Shared>()) {
  shared_->out = std::move(out);
  std::thread(run, shared_).detach();
}

OutputQueue::~OutputQueue() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->changed.notify_all();
}

void OutputQueue::run(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  while (!shared->closed && shared->error == 0) {
    shared->changed.wait(lock, [&] { return shared->closed || !shared->pending.empty(); });
    const std::string batch = std::exchange(shared->pending, {});
    for (std::string_view left = batch; !left.empty() && shared->error == 0;) {
      const std::string_view piece = next_piece(left);
      left.remove_prefix(piece.size());
      lock.unlock();
      const int error = write_all(shared->out.get(), piece) ? 0 : errno;
      lock.lock();
      shared->error = error;
      shared->written += piece.size();
    }
    shared->changed.notify_all();
    // Lines gather meanwhile. A wake-up for each would cost more than making it.
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
}

bool OutputQueue::full() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->accepted - shared_->written > kMaxQueuedBytes;
}

void OutputQueue::write(std::string_view text) {
  const std::lock_guard lock(shared_->mutex);
  shared_->pending += text;
  shared_->accepted += text.size();
  shared_->changed.notify_all();
}

bool OutputQueue::flush(std::int64_t timeout_ns) {
  std::unique_lock lock(shared_->mutex);
  return shared_->changed.wait_for(lock, std::chrono::nanoseconds(timeout_ns), [&] {
    return shared_->error != 0 || shared_->written == shared_->accepted;
  });
}

std::uint64_t OutputQueue::bytes_written() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->written;
}

int OutputQueue::error() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->error;
}

}  // namespace infertrace
