// What /proc says about a process. It may exit at any moment, so nothing here treats that as an error.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

struct ProcessStat {
  pid_t pid = 0;
  std::string name;
  char state = '?';
  pid_t parent = 0;
  std::int64_t age_ns = 0;
};

struct ProcessIdentity {
  pid_t thread_group = 0;
  pid_t own_pid = 0;  // in its own namespace
  uid_t uid = 0;      // effective, like `gid`
  gid_t gid = 0;
  std::uint64_t caught_signals = 0;  // bit N-1 for signal N
};

std::optional<ProcessStat> read_stat(pid_t pid);
std::optional<ProcessIdentity> read_identity(pid_t pid);
bool has_thread_named(pid_t pid, std::string_view name);

// A thread of the process that is still running: the main one unless that has exited. /proc shows a
// process's memory only through such a thread.
std::optional<pid_t> live_thread(pid_t pid);

// Fails, with the fix, unless `pid` is a running user process.
Result<> check_target(pid_t pid);

// Without the tracer itself.
std::vector<pid_t> all_processes();

// `roots` and all their descendants, parents first, without the tracer itself.
std::vector<pid_t> with_descendants(const std::vector<pid_t>& roots);

std::vector<std::string> read_command_line(pid_t pid);
// From the environment that the process started with.
std::optional<std::string> read_variable(pid_t pid, std::string_view name);
// Opens a path as the process sees it. No link leads out of its root.
Fd open_in_root(pid_t pid, const std::string& path, int flags);
// Whether that environment sets INFERTRACE_DISABLE, to anything but 0.
bool opts_out(pid_t pid);
Error opted_out_error(pid_t pid);

// Returns how many bytes could be read.
std::size_t read_memory(pid_t pid, std::uint64_t address, std::span<std::byte> out);

}  // namespace infertrace
