// A union of stretches of time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace infertrace {

class IntervalSet {
 public:
  void add(std::int64_t from_ns, std::int64_t to_ns) {
    auto next = ends_.upper_bound(to_ns);
    while (next != ends_.begin() && std::prev(next)->second >= from_ns) {
      from_ns = std::min(from_ns, std::prev(next)->first);
      to_ns = std::max(to_ns, std::prev(next)->second);
      next = ends_.erase(std::prev(next));
    }
    ends_.emplace_hint(next, from_ns, to_ns);
  }

  bool empty() const { return ends_.empty(); }
  std::int64_t start_ns() const { return empty() ? 0 : ends_.begin()->first; }

  std::int64_t length_ns() const {
    std::int64_t sum = 0;
    for (const auto& [from_ns, to_ns] : ends_) {
      sum += to_ns - from_ns;
    }
    return sum;
  }

 private:
  std::map<std::int64_t, std::int64_t> ends_;  // by start; none touches another
};

}  // namespace infertrace
