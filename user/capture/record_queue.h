// The records that have been taken from the ring and not yet handled. It keeps a few slots for reuse, so that
// a record usually needs no allocation. Adding a record moves no other.
#pragma once

#include <deque>
#include <ranges>

#include "capture/record.h"

namespace infertrace {

class RecordQueue {
 public:
  // Few enough to stay in the processor's first cache.
  static constexpr std::size_t kReusedSlots = 32;

  bool empty() const { return first_ == end_; }
  std::size_t size() const { return end_ - first_; }
  const Record& front() const { return slots_[first_]; }
  auto after_front() const { return slots_ | std::views::take(end_) | std::views::drop(first_ + 1); }

  // Returns an empty record at the back.
  Record& add() {
    if (end_++ == slots_.size()) {
      return slots_.emplace_back();
    }
    Record& slot = slots_[end_ - 1];
    slot.clear();
    return slot;
  }

  void pop_front() {
    if (end_ > kReusedSlots) {
      // The slot that goes is the front's, or one before it that is done with.
      slots_.pop_front();
      --end_;
    } else {
      ++first_;
    }
    if (empty()) {
      first_ = end_ = 0;
    }
  }

 private:
  std::deque<Record> slots_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace infertrace
