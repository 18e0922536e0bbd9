// What the running kernel and the tracer's privileges allow.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/result.h"

namespace infertrace {

enum class AttachMethod : std::uint8_t { Multi, PerfEvent };

Result<> check_privileges();
Result<> check_btf();
Result<> check_uprobes();
// Pids from BPF are looked up in /proc, so it must belong to the tracer's pid namespace.
Result<> check_proc();

// INFERTRACE_ATTACH=perf forces the fallback.
AttachMethod best_attach_method();

// The inode number of the tracer's pid namespace, or 0 for the host's.
std::uint32_t own_pid_namespace();
// The tracer's CLOCK_MONOTONIC minus the kernel's.
std::int64_t time_namespace_offset_ns(std::optional<pid_t> pid = std::nullopt);

}  // namespace infertrace
