#include "sinks/perfetto/lanes.h"

#include <algorithm>

namespace infertrace {

bool Lanes::nest(Slice slice) {
  constexpr std::size_t kRemembered = 1024;
  auto first_inside = outermost_.end();
  while (first_inside != outermost_.begin() && std::prev(first_inside)->end_ns > slice.start_ns) {
    const Slice& other = *--first_inside;
    if (other.start_ns <= slice.start_ns || other.end_ns > slice.end_ns) {
      return false;
    }
  }
  if (slice.start_ns < forgotten_ns_) {
    return false;
  }
  outermost_.erase(first_inside, outermost_.end());
  if (slice.parent != 0 && !outermost_.empty() && outermost_.back().parent == slice.parent) {
    outermost_.back().end_ns = slice.end_ns;
  } else {
    outermost_.push_back(slice);
  }
  if (outermost_.size() > kRemembered) {
    forgotten_ns_ = outermost_.front().end_ns;
    outermost_.pop_front();
  }
  return true;
}

std::size_t Lanes::place(Slice slice) {
  if (nest(slice)) {
    return 0;
  }
  const auto free =
      std::ranges::find_if(ends_ns_, [&](std::int64_t end_ns) { return end_ns <= slice.start_ns; });
  const auto lane = static_cast<std::size_t>(free - ends_ns_.begin());
  ends_ns_.resize(std::max(ends_ns_.size(), lane + 1));
  ends_ns_[lane] = slice.end_ns;
  return lane + 1;
}

}  // namespace infertrace
