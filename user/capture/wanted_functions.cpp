#include "capture/wanted_functions.h"

#include <algorithm>

namespace infertrace {

bool needs_python(const Attachment& attachment) {
  return std::ranges::any_of(attachment.plans, [](const auto& each) { return each.second->needs_python(); });
}

// The unwinder is probed only where there are calls for an exception to end, and the interpreter only where
// it may call a model.
std::vector<const FunctionPlan*> wanted_functions(const Attachment& attachment) {
  const bool with_python = needs_python(attachment);
  std::vector<const FunctionPlan*> wanted;
  for (const auto& [file, plan] : attachment.plans) {
    for (const FunctionPlan& function : plan->functions) {
      const bool is_asked_for =
          function.helper == Helper::PythonCall ? with_python : attachment.python_methods;
      const bool is_needless = function.calls_python() ? !is_asked_for : function.serves_gpu() && !attachment.gpu.probes_driver;
      if (is_needless && function.custom_name.empty()) {
        continue;
      }
      if (attachment.serves_user || function.helper == Helper::Loader ||
          function.helper == Helper::JavaMarker) {
        wanted.push_back(&function);
      }
    }
  }
  std::ranges::stable_partition(wanted, [](const FunctionPlan* each) { return each->custom_name.empty(); });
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
