// The ten longest of some calls, the longest first.
#pragma once

#include <algorithm>
#include <vector>

#include "analysis/call.h"

namespace infertrace {

struct LongCall {
  Call call;
  std::optional<OperatorTimes> top_operator;
};

class LongestCalls {
 public:
  static constexpr std::size_t kKept = 10;

  bool would_take(const Call& call) const {
    return calls_.size() < kKept || is_longer(call, calls_.back().call);
  }

  void add(LongCall added) {
    const auto place = std::ranges::upper_bound(calls_, added.call, is_longer, &LongCall::call);
    calls_.insert(place, std::move(added));
    calls_.resize(std::min(calls_.size(), kKept));
  }

  void merge(const LongestCalls& other) {
    for (const LongCall& each : other.calls_) {
      if (would_take(each.call)) {
        add(each);
      }
    }
  }

  const std::vector<LongCall>& all() const { return calls_; }

 private:
  static bool is_longer(const Call& left, const Call& right) {
    return std::tie(right.duration_ns, left.begin.time_ns) < std::tie(left.duration_ns, right.begin.time_ns);
  }

  std::vector<LongCall> calls_;
};

}  // namespace infertrace
