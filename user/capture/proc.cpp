#include "capture/proc.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxProcFileBytes = 8U << 20;

std::string read_proc(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name), kMaxProcFileBytes).value_or("");
}

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (const auto number = parse_integer<pid_t>(entry->path().filename().native())) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

bool is_running(pid_t tid) {
  const auto stat = read_stat(tid);
  return stat && stat->state != 'Z' && stat->state != 'X';
}

}  // namespace

std::optional<ProcessStat> read_stat(pid_t pid) {
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string text = read_proc(pid, "stat");
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (open == std::string::npos || close == std::string::npos) {
    return std::nullopt;
  }
  const auto fields = split(std::string_view(text).substr(close + 1), ' ');
  constexpr std::size_t kStartTime = 19;
  if (fields.size() <= kStartTime) {
    return std::nullopt;
  }
  const std::int64_t start_ns =
      parse_integer<std::int64_t>(fields[kStartTime]).value_or(0) * (kSecond / ::sysconf(_SC_CLK_TCK));
  return ProcessStat{pid, text.substr(open + 1, close - open - 1), fields[0][0],
                     parse_integer<pid_t>(fields[1]).value_or(0), clock_ns(CLOCK_BOOTTIME) - start_ns};
}

std::optional<ProcessIdentity> read_identity(pid_t pid) {
  const std::string status = read_proc(pid, "status");
  ProcessIdentity identity;
  for (const std::string_view line : split(status, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() < 2) {
      continue;
    }
    if (fields[0] == "Tgid:") {
      identity.thread_group = parse_integer<pid_t>(fields[1]).value_or(0);
    } else if (fields[0] == "NStgid:") {
      identity.own_pid = parse_integer<pid_t>(fields.back()).value_or(0);
    } else if ((fields[0] == "Uid:" || fields[0] == "Gid:") && fields.size() > 2) {
      (fields[0] == "Uid:" ? identity.uid : identity.gid) = parse_integer<unsigned>(fields[2]).value_or(0);
    } else if (fields[0] == "SigCgt:") {
      identity.caught_signals = parse_integer<std::uint64_t>(fields[1], 16).value_or(0);
    }
  }
  return identity.thread_group != 0 ? std::optional(identity) : std::nullopt;
}

bool has_thread_named(pid_t pid, std::string_view name) {
  return std::ranges::any_of(numbered_entries(fmt::format("/proc/{}/task", pid)),
                             [&](pid_t tid) { return first_line(read_proc(tid, "comm")) == name; });
}

std::optional<pid_t> live_thread(pid_t pid) {
  if (is_running(pid)) {
    return pid;
  }
  const std::vector<pid_t> threads = numbered_entries(fmt::format("/proc/{}/task", pid));
  const auto found = std::ranges::find_if(threads, is_running);
  return found == threads.end() ? std::nullopt : std::optional(*found);
}

Result<> check_target(pid_t pid) {
  const auto identity = read_identity(pid);
  if (!identity) {
    return fail(fmt::format("there is no process with pid {}", pid),
                "find the pid with ps or pgrep; for a container, use the pid that the host shows");
  }
  if (const pid_t group = identity->thread_group; group != pid) {
    return fail(fmt::format("{} is a thread of process {}", pid, group), fmt::format("use -p {}", group));
  }
  if (pid == ::getpid()) {
    return fail(fmt::format("process {} is infertrace itself", pid), "name the process to trace");
  }
  const std::optional<pid_t> thread = live_thread(pid);
  if (!thread) {
    return fail(fmt::format("process {} has exited", pid),
                "to trace a short-lived program, start it with: infertrace -- COMMAND");
  }
  if (!read_link(fmt::format("/proc/{}/exe", *thread)) && errno == ENOENT) {
    return fail(fmt::format("process {} has exited, or is a kernel thread", pid), "name a running program");
  }
  return {};
}

std::vector<pid_t> with_descendants(const std::vector<pid_t>& roots) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto stat = read_stat(pid);
    if (stat && pid != ::getpid() && std::ranges::find(roots, pid) == roots.end()) {
      children.emplace(stat->parent, pid);
    }
  }
  std::vector<pid_t> family = roots;
  for (std::size_t index = 0; index < family.size(); ++index) {
    while (const auto child = children.extract(family[index])) {
      family.push_back(child.mapped());
    }
  }
  return family;
}

std::vector<std::string> read_command_line(pid_t pid) {
  const std::string text = read_proc(pid, "cmdline");
  const auto arguments = split(text, '\0');
  return {arguments.begin(), arguments.end()};
}

std::optional<std::string> read_variable(pid_t pid, std::string_view name) {
  const std::string environment = read_proc(pid, "environ");
  for (const std::string_view entry : split(environment, '\0')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return std::string(entry.substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

Fd open_in_root(pid_t pid, const std::string& path, int flags) {
  const Fd root(::open(fmt::format("/proc/{}/root", pid).c_str(), O_PATH | O_CLOEXEC));
  const open_how how{
      .flags = static_cast<std::uint64_t>(flags | O_CLOEXEC), .mode = 0, .resolve = RESOLVE_IN_ROOT};
  return Fd(static_cast<int>(::syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
}

bool opts_out(pid_t pid) {
  const std::string value = read_variable(pid, "INFERTRACE_DISABLE").value_or("");
  return !value.empty() && value != "0";
}

Error opted_out_error(pid_t pid) {
  return {
      fmt::format("process {} has opted out of tracing: INFERTRACE_DISABLE is set in its environment", pid),
      "restart it without that variable", ErrorKind::Denied};
}

// Docker, containerd and CRI-O all put the id, 64 hexadecimal digits, into the cgroup's path.
std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  std::error_code error;
  for (std::filesystem::directory_iterator each("/proc", error);
       !error && each != std::filesystem::directory_iterator(); each.increment(error)) {
    if (const auto pid = parse_integer<pid_t>(each->path().filename().string()); pid && *pid != ::getpid()) {
      pids.push_back(*pid);
    }
  }
  return pids;
}

std::size_t read_memory(pid_t pid, std::uint64_t address, std::span<std::byte> out) {
  const iovec local{out.data(), out.size()};
  const iovec remote{reinterpret_cast<void*>(address), out.size()};
  return static_cast<std::size_t>(std::max<ssize_t>(::process_vm_readv(pid, &local, 1, &remote, 1, 0), 0));
}

}  // namespace infertrace
