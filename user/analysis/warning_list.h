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
    if (all_.size() > kMost || std::ranges::find(all_, warning) != all_.end()) {
      return nullptr;
    }
    return &all_.emplace_back(
        all_.size() < kMost ? warning
                            : Warning{"too_many_warnings", "there are more warnings than can be shown"});
  }

  const std::vector<Warning>& all() const { return all_; }

 private:
  std::vector<Warning> all_;
};

}  // namespace infertrace
