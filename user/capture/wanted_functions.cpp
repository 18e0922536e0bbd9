#include "capture/wanted_functions.h"

#include <algorithm>

#include "capture/fleet/shared_probes.h"

namespace infertrace {
namespace {

// The unwinder is probed only where there are calls for an exception to end, and the interpreter only where
// it may call a model. A link in the loader briefly stops every process that maps it, so a process that is
// found gets one only when it has links of its own to take out of an unloaded library.
bool is_wanted(const Attachment& attachment, const FunctionPlan& function, bool with_python) {
  const Interest& interest = attachment.interest;
  switch (function.helper) {
    case Helper::Loader:
      return !interest.is_idle || attachment.covers.empty() || attachment.has_own_probes;
    case Helper::JavaMarker:
      return true;
    case Helper::Throw:
    case Helper::Catch:
      return attachment.serves_user && !interest.is_idle;
    case Helper::PythonCall:
      return with_python && interest.python == PythonWatch::Calls;
    case Helper::PythonMethod:
      return attachment.serves_user && interest.python_methods && interest.python == PythonWatch::Calls;
    case Helper::Sign:
      return interest.python == PythonWatch::Signs;
    default:
      return attachment.serves_user && (!function.serves_gpu() || attachment.gpu.probes_driver);
  }
}

}  // namespace

bool needs_python(const Attachment& attachment) {
  return std::ranges::any_of(attachment.plans, [](const auto& each) { return each.second->needs_python(); });
}

bool is_covered(const Attachment& attachment, const FunctionPlan& function) {
  const auto cover = attachment.covers.find(function.entry.file);
  return cover != attachment.covers.end() && cover->second->entries.contains(function.entry.offset);
}

WantedFunctions wanted_functions(const Attachment& attachment) {
  WantedFunctions wanted;
  const bool with_python = needs_python(attachment);
  for (const auto& [file, plan] : attachment.plans) {
    for (const FunctionPlan& function : plan->functions) {
      if (!function.custom_name.empty()) {
        wanted.lasting.push_back(&function);
      } else if (is_wanted(attachment, function, with_python)) {
        const bool comes_and_goes =
            function.helper == Helper::Sign || (function.calls_python() && attachment.interest.on_trial);
        const bool is_detail = function.probe != nullptr && function.probe->serves_operators();
        (comes_and_goes ? wanted.on_trial
         : is_detail    ? wanted.operators
                        : wanted.lasting)
            .push_back(&function);
      }
    }
  }
  std::ranges::stable_partition(wanted.lasting,
                                [](const FunctionPlan* each) { return each->custom_name.empty(); });
  return wanted;
}

// Some operators without the rest would give their parents wrong self times.
std::set<const Probe*> large_operator_sets(const std::vector<const FunctionPlan*>& functions) {
  constexpr std::size_t kMaxPerfOperators = 16;
  std::map<const Probe*, std::size_t> counts;
  std::set<const Probe*> large;
  for (const FunctionPlan* each : functions) {
    if (each->probe != nullptr && each->probe->serves_operators() &&
        ++counts[each->probe] > kMaxPerfOperators) {
      large.insert(each->probe);
    }
  }
  return large;
}

}  // namespace infertrace
