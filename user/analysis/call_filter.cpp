#include "analysis/call_filter.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace infertrace {
namespace {

bool matches(const std::string& glob, const ModelDefined& model) {
  return glob == model.name || ::fnmatch(glob.c_str(), model.name.c_str(), 0) == 0 ||
         (model.path && ::fnmatch(glob.c_str(), model.path->c_str(), 0) == 0);
}

}  // namespace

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
  return passes(*call.model);
}

bool CallFilter::passes(const ModelDefined& model) {
  const auto [verdict, is_new] = verdicts_.try_emplace(&model);
  if (is_new) {
    const auto fits = [&](const std::string& glob) { return matches(glob, model); };
    verdict->second = allows_runtime(model.runtime) &&
                      (filter_.models.empty() || std::ranges::any_of(filter_.models, fits));
  }
  return verdict->second;
}

void CallFilter::call(const Call& call) {
  if (passes(call)) {
    next_.call(call);
  }
}

void CallFilter::gpu(const GpuActivity& activity) {
  if (filter_.empty() || activity.model == nullptr || passes(*activity.model)) {
    next_.gpu(activity);
  } else if (activity.kind != GpuKind::Inference) {
    next_.gpu(activity.left_out());
  }
}

void CallFilter::note(const Note& note) {
  const auto* generation = std::get_if<Generation>(&note);
  if (generation == nullptr || filter_.empty() || passes(*generation->model)) {
    next_.note(note);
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
    names.insert(fmt::format("{} ({})", model->name, model->runtime));
  }
  const std::string listed =
      join({names.begin(), std::next(names.begin(), std::min(names.size(), kListed))}, ", ") +
      (names.size() > kListed ? ", ..." : "");
  const auto check = [&](std::string_view option, const std::string& value, auto fits) {
    const auto is_match = [&](const auto& each) { return each.second && fits(value, *each.first); };
    if (!names.empty() && std::ranges::none_of(verdicts_, is_match)) {
      next_.note(Warning{"filter_unmatched",
                         fmt::format("{} {} chooses none of the models: {}", option, value, listed)});
    }
  };
  for (const std::string& glob : filter_.models) {
    check("--model", glob, matches);
  }
  for (const std::string& runtime : filter_.runtimes) {
    check("--runtime", runtime,
          [](const std::string& name, const ModelDefined& model) { return model.runtime == name; });
  }
}

}  // namespace infertrace
