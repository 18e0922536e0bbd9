// What the table says about a row below its grid: the engine's share of a Java call, the top callers, and
// the operators.
#pragma once

#include <string>

#include "analysis/summary.h"
#include "sinks/text_layout.h"

namespace infertrace {

// Empty if there is nothing to say. `title` must be printable.
std::string row_details(const std::string& title, const Stats& stats, Canvas canvas);

// The innermost frames, on one printable line.
std::string stack_text(const StackDefined& stack);

}  // namespace infertrace
