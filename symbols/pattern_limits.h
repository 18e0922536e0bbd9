// Refuses the regular expressions on which the C library's engine runs out of stack, memory or time.
#pragma once

#include <string_view>

#include "base/result.h"

namespace infertrace {

// It leaves other mistakes to regcomp.
Result<> check_pattern_limits(std::string_view pattern);

}  // namespace infertrace
