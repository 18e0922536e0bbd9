// What the table says about a row below its grid: the engine's share of a Java call, the top callers, the
// operators and the GPU work.
#pragma once

#include <string>

#include "analysis/summary.h"
#include "sinks/gpu_details.h"

namespace infertrace {

// Empty if there is nothing to say. `title` must be printable.
std::string row_details(const std::string& title, const Stats& stats, Canvas canvas);

std::string details_text(const Details& details, Canvas canvas);
// The innermost frames, on one printable line.
std::string stack_text(const StackDefined& stack);

}  // namespace infertrace
