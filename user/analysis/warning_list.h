// Distinct warnings, in the order in which they arose, up to a limit.
#pragma once

#include <algorithm>
#include <vector>

#include "model/event.h"

namespace infertrace {

class WarningList {
 public:
  // Returns what was added, or null.
  const Warning* add(const Warning& warning) {
    constexpr std::size_t kMost = 100;
    // The first of its kind gets through even then, which matters to an agent that has run for months.
    const auto is_new_kind = [&](const Warning& each) {
      return std::ranges::count(all_, each.code, &Warning::code) == 0;
    };
    if (all_.size() < kMost || (all_.size() < 2 * kMost && is_new_kind(warning))) {
      return std::ranges::count(all_, warning) == 0 ? &all_.emplace_back(warning) : nullptr;
    }
    static const Warning kTooMany{"too_many_warnings", "there are more warnings than can be shown"};
    return is_new_kind(kTooMany) && std::ranges::count(all_, warning) == 0 ? &all_.emplace_back(kTooMany)
                                                                           : nullptr;
  }

  const std::vector<Warning>& all() const { return all_; }

 private:
  std::vector<Warning> all_;
};

}  // namespace infertrace
