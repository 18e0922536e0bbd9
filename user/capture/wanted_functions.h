// Which of the functions that its files' plans offer a process should have probed.
#pragma once

#include "capture/attacher.h"

namespace infertrace {

bool needs_python(const Attachment& attachment);

// What matters most comes first.
std::vector<const FunctionPlan*> wanted_functions(const Attachment& attachment);

// The operator probes that match too many functions for perf-event links.
std::set<const Probe*> large_operator_sets(const std::vector<const FunctionPlan*>& functions);

}  // namespace infertrace
