// Asks the kernel where a process handles SIGQUIT.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/result.h"

namespace infertrace {

Result<std::uint64_t> read_quit_handler(pid_t pid);

}  // namespace infertrace
