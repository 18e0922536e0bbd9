#include "capture/kernel_features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "base/fd.h"
#include "base/text.h"

namespace infertrace {
namespace {

// Tries a program that only returns zero, and leaves errno set if it is refused.
bool accepts_uprobe_program(std::uint32_t flags) {
  const std::array<bpf_insn, 2> code = {bpf_insn{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                        bpf_insn{.code = BPF_JMP | BPF_EXIT}};
  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  options.prog_flags = flags;
  return static_cast<bool>(
      Fd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), &options)));
}

bool has_helper(bpf_func_id helper) {
  return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, nullptr) > 0;
}

bool has_member(const btf* types, const char* structure, std::string_view member) {
  const int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
  const btf_type* type = id > 0 ? btf__type_by_id(types, id) : nullptr;
  return type != nullptr &&
         std::ranges::any_of(std::span(btf_members(type), btf_vlen(type)), [&](const btf_member& each) {
           return btf__name_by_offset(types, each.name_off) == member;
         });
}

}  // namespace

std::string kernel_release() {
  utsname names{};
  ::uname(&names);
  return names.release;
}

Result<> check_kernel_features() {
  if (!accepts_uprobe_program(0)) {
    if (errno == EPERM) {
      return fail("no permission to load BPF programs",
                  "run infertrace as the host's root, outside seccomp filters, and without kernel lockdown",
                  ErrorKind::Denied);
    }
    return fail(
        fmt::format("Linux {} cannot run BPF programs on uprobes: {}", kernel_release(), errno_text()),
        "boot a kernel built with CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y");
  }
  const std::array features = {
      std::pair{"BPF ring buffers (5.8)", libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, nullptr) > 0},
      std::pair{"bpf_get_current_task_btf (5.11)", has_helper(BPF_FUNC_get_current_task_btf)},
      std::pair{"attach cookies (5.15)", has_helper(BPF_FUNC_get_attach_cookie)},
      std::pair{"bpf_loop (5.17)", has_helper(BPF_FUNC_loop)},
      std::pair{"bpf_strncmp (5.17)", has_helper(BPF_FUNC_strncmp)},
      std::pair{"sleepable uprobe programs (6.0)", accepts_uprobe_program(BPF_F_SLEEPABLE)}};
  std::vector<std::string> missing;
  for (const auto& [name, is_there] : features) {
    if (!is_there) {
      missing.emplace_back(name);
    }
  }
  if (!missing.empty()) {
    return fail(fmt::format("Linux {} lacks {}", kernel_release(), join(missing, ", ")),
                "boot Linux 6.1 or later");
  }
  return {};
}

bool has_scheduler_totals() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), btf__free);
  return types && has_member(types.get(), "sched_info", "run_delay") &&
         has_member(types.get(), "cfs_rq", "rq");
}

}  // namespace infertrace
