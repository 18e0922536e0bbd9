// The two ways to forbid tracing: a file for the host, and a variable for the caller.
#pragma once

#include "base/result.h"

namespace infertrace {

Result<> check_not_disabled();

}  // namespace infertrace
