#include "analysis/call_filter.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace infertrace {

bool CallFilter::allows_runtime(const std::string& runtime) const {
  return filter_.runtimes.empty() || std::ranges::count(filter_.runtimes, runtime) > 0;
}

bool CallFilter::passes(const Call& call) {
  if (filter_.empty()) {
    return true;
  }
  if (call.model == nullptr) {
    return !call.is_detail() || (filter_.models.empty() && allows_runtime(*call.runtime));
  }
  const auto [verdict, is_new] = verdicts_.try_emplace(call.model);
  if (is_new) {
    const auto matches = [&](const std::string& glob) {
      return glob == call.model->name || ::fnmatch(glob.c_str(), call.model->name.c_str(), 0) == 0 ||
             (call.model->path && ::fnmatch(glob.c_str(), call.model->path->c_str(), 0) == 0);
    };
    verdict->second = allows_runtime(call.model->runtime) &&
                      (filter_.models.empty() || std::ranges::any_of(filter_.models, matches));
  }
  return verdict->second;
}

void CallFilter::call(const Call& call) {
  if (passes(call)) {
    next_.call(call);
  }
}

void CallFilter::checkpoint(const Checkpoint& checkpoint) {
  Checkpoint filtered = checkpoint;
  std::erase_if(filtered.in_flight, [&](const Call& call) { return !passes(call); });
  next_.checkpoint(filtered);
}

void CallFilter::finish() {
  constexpr std::size_t kListed = 5;
  std::set<std::string> names;
  for (const auto& [model, passed] : verdicts_) {
    if (passed) {
      return;
    }
    names.insert(fmt::format("{} ({})", model->name, model->runtime));
  }
  if (!names.empty()) {
    const std::vector<std::string> listed(names.begin(),
                                          std::next(names.begin(), std::min(names.size(), kListed)));
    next_.note(
        Warning{"filter_unmatched", fmt::format("--model and --runtime match none of the models: {}{}",
                                                join(listed, ", "), names.size() > kListed ? ", ..." : "")});
  }
}

}  // namespace infertrace
