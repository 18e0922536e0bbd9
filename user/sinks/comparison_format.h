// A comparison of two sets of runs, as a table or as a line of JSON.
#pragma once

#include "analysis/comparison.h"
#include "sinks/text_layout.h"

namespace infertrace {

std::string comparison_table(const Comparison& comparison, Canvas canvas);
std::string comparison_json(const Comparison& comparison);

}  // namespace infertrace
