#include "capture/kernel_support.h"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "capture/uprobe_link.h"

namespace infertrace {
namespace {

// Linux 6.6 to 6.9 have multi links whose pid filter matches one thread only. The change that mended it also
// began to refuse a negative pid, which is how the two are told apart.
bool has_working_multi_links() {
  const std::array<bpf_insn, 2> return_zero = {bpf_insn{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                               bpf_insn{.code = BPF_JMP | BPF_EXIT}};
  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  options.expected_attach_type = static_cast<bpf_attach_type>(kUprobeMultiAttachType);
  const Fd program(
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", return_zero.data(), return_zero.size(), &options));
  // A folder cannot be probed, so neither attempt attaches anything.
  const auto error_for = [&](pid_t pid) {
    const std::array<ProbePoint, 1> point{};
    return create_multi_link(program.get(), "/", pid, point) ? 0 : errno;
  };
  return program && error_for(::getpid()) == EBADF && error_for(-1) == EINVAL;
}

}  // namespace

Result<> check_privileges() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  constexpr std::uint32_t kNeeded = CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_PTRACE);
  if ((sets[0].effective & kNeeded) == kNeeded) {
    return {};
  }
  if (::geteuid() != 0) {
    return fail("tracing needs root", "run it again with sudo", ErrorKind::Denied);
  }
  return fail("this root user lacks CAP_SYS_ADMIN or CAP_SYS_PTRACE",
              "run infertrace on the host, or in a privileged container", ErrorKind::Denied);
}

Result<> check_btf() {
  if (const auto btf = open_regular_file("/sys/kernel/btf/vmlinux"); !btf) {
    return fail("the kernel has no BTF (/sys/kernel/btf/vmlinux is missing)",
                "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");
  }
  return {};
}

Result<> check_uprobes() {
  if (!uprobe_event_type()) {
    return fail("the kernel has no uprobes", "boot a kernel built with CONFIG_UPROBE_EVENTS=y");
  }
  return {};
}

Result<> check_proc() {
  // The line has one pid for each namespace from /proc's down to the reader's.
  const std::string status = read_file("/proc/self/status", 1U << 16).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("NSpid:") && split(line, '\t').size() == 2) {
      return {};
    }
  }
  return fail("/proc is missing, or belongs to another pid namespace",
              "mount a /proc for this namespace, as `unshare --mount-proc` does");
}

AttachMethod best_attach_method() {
  const char* forced = std::getenv("INFERTRACE_ATTACH");
  if (forced != nullptr && std::string_view(forced) == "perf") {
    return AttachMethod::PerfEvent;
  }
  return has_working_multi_links() ? AttachMethod::Multi : AttachMethod::PerfEvent;
}

std::uint32_t own_pid_namespace() {
  constexpr std::uint32_t kHostNamespace = 0xeffffffc;
  struct stat status{};
  if (::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kHostNamespace) {
    return 0;
  }
  return static_cast<std::uint32_t>(status.st_ino);
}

std::int64_t time_namespace_offset_ns(std::optional<pid_t> pid) {
  const std::string offsets =
      read_file(fmt::format("/proc/{}/timens_offsets", pid ? std::to_string(*pid) : "self"), 4096)
          .value_or("");
  for (const std::string_view line : split(offsets, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() == 3 && fields[0] == "monotonic") {
      return (parse_integer<std::int64_t>(fields[1]).value_or(0) * kSecond) +
             parse_integer<std::int64_t>(fields[2]).value_or(0);
    }
  }
  return 0;
}

}  // namespace infertrace
