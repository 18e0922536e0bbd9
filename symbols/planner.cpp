#include "symbols/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "symbols/file_planner.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxCachedPlans = 8192;

bool fits(const FilePlan& plan, const AddressSpace& space) {
  return std::ranges::all_of(plan.functions, [&](const FunctionPlan& function) {
    return std::ranges::all_of(function.exits.tail_targets,
                               [&](const CodeAddress& target) { return space.find(target.file) != nullptr; });
  });
}

}  // namespace

std::shared_ptr<const FilePlan> Planner::plan(AddressSpace& space, const MappedFile& file) {
  const Key key{file.id, specs_.empty() ? "" : file.path};
  if (const auto known = plans_.find(key); known != plans_.end() && fits(*known->second, space)) {
    return known->second;
  }
  auto plan = std::make_shared<FilePlan>();
  const auto binary = space.binary(file);
  if (!binary) {
    // Not kept: the process may have exited just now, and another may map the same file.
    plan->error = binary.error();
    return plan;
  }
  FilePlanner planner(space, **binary, options_, *plan);
  for (const Runtime& runtime : catalog_) {
    planner.add_runtime(runtime);
  }
  for (const ProbeSpec& spec : specs_) {
    if (spec.matches_file(file)) {
      matched_specs_[spec.text()] |= planner.add_spec(spec);
    }
  }
  planner.add_helpers();
  planner.add_java();
  planner.add_gpu_agent();
  planner.add_python();
  if (plans_.size() >= kMaxCachedPlans) {
    plans_.clear();
  }
  return plans_[key] = plan;
}

Result<> Planner::check_matched(const ProbeSpec& spec) const {
  if (!has_seen_file(spec)) {
    return fail(fmt::format("--probe '{}' matches nothing, because the target has no file {}", spec.text(),
                            spec.library()),
                "/proc/PID/maps lists the files of a process");
  }
  if (!matched_specs_.at(spec.text())) {
    return fail(fmt::format("--probe '{}' matches no function in {}", spec.text(), spec.library()),
                "`nm -C FILE` and `nm -DC FILE` list a file's symbols");
  }
  return {};
}

}  // namespace infertrace
