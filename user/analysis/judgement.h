// Checks --fail-if rules. A rule that cannot be judged fails, so that a broken run never passes for a good
// one.
#pragma once

#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "analysis/rule.h"

namespace infertrace {

// Each returns a line for every failure.
std::vector<std::string> judge(const std::vector<Rule>& rules, const Summary& by_model);
std::vector<std::string> judge(const std::vector<Rule>& rules, const Comparison& comparison);

}  // namespace infertrace
