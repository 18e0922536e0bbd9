// Keeps a host to one tracing session. The lock is an flock, so the kernel frees it however the holder dies;
// the file's text only says who holds it.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "cli/signals.h"

namespace infertrace {

// Held until the descriptor closes. It is empty if a stop was requested while waiting.
Result<Fd> acquire_session_lock(const std::string& path, std::int64_t wait_ns, Signals& signals);

// Describes the session that holds the lock, without touching the lock.
std::optional<std::string> describe_lock_holder(const std::string& path);

}  // namespace infertrace
