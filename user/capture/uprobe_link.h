// The two ways to put a program on uprobes. A link lives as long as its descriptor, and nothing is pinned,
// so the kernel removes every probe when the tracer dies. On failure these return no descriptor and set
// errno.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/fd.h"

namespace infertrace {

constexpr pid_t kEveryProcess = 0;

// BPF_TRACE_UPROBE_MULTI, which is newer than Debian 12's headers and libbpf.
constexpr std::uint32_t kUprobeMultiAttachType = 48;

struct ProbePoint {
  std::uint64_t offset = 0;
  std::uint64_t cookie = 0;
  std::uint64_t semaphore_offset = 0;
};

// The points are armed in order.
Fd create_multi_link(int program, const std::string& path, pid_t pid, std::span<const ProbePoint> points);

Fd create_perf_link(int program, const std::string& path, pid_t pid, ProbePoint point);

std::optional<std::uint32_t> uprobe_event_type();

}  // namespace infertrace
