// Which of the functions that its files' plans offer a process should have probed.
#pragma once

#include "capture/attachment.h"

namespace infertrace {

bool needs_python(const Attachment& attachment);

// Whether it is probed in its file as a whole.
bool is_covered(const Attachment& attachment, const FunctionPlan& function);

struct WantedFunctions {
  std::vector<const FunctionPlan*> lasting;  // what matters most comes first
  std::vector<const FunctionPlan*> operators;
  std::vector<const FunctionPlan*> on_trial;  // see PythonTrials
};

WantedFunctions wanted_functions(const Attachment& attachment);

// The operator probes that match too many functions for perf-event links.
std::set<const Probe*> large_operator_sets(const std::vector<const FunctionPlan*>& functions);

}  // namespace infertrace
