// Asks the kernel for each feature that the BPF programs use. Distributions backport features, so the version
// alone does not tell. Without the privileges to load BPF, everything would seem to be missing.
#pragma once

#include <string>

#include "base/result.h"

namespace infertrace {

// As `uname -r` gives it.
std::string kernel_release();

// The error names each feature that is missing, and the version that brought it.
Result<> check_kernel_features();

// Whether the scheduler keeps the totals that split a call's time. Needs BTF.
bool has_scheduler_totals();

}  // namespace infertrace
