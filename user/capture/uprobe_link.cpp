#include "capture/uprobe_link.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

// The uprobe_multi arm of union bpf_attr.
struct MultiLinkAttributes {
  std::uint32_t program = 0;
  std::uint32_t target = 0;
  std::uint32_t attach_type = kUprobeMultiAttachType;
  std::uint32_t link_flags = 0;
  const char* path = nullptr;
  const std::uint64_t* offsets = nullptr;
  const std::uint64_t* semaphore_offsets = nullptr;
  const std::uint64_t* cookies = nullptr;
  std::uint32_t count = 0;
  std::uint32_t flags = 0;
  std::int32_t pid = 0;
  std::uint32_t padding = 0;
};
static_assert(sizeof(MultiLinkAttributes) == 64);

}  // namespace

Fd create_multi_link(int program, const std::string& path, pid_t pid, std::span<const ProbePoint> points) {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> cookies;
  std::vector<std::uint64_t> semaphores;
  for (const ProbePoint& point : points) {
    offsets.push_back(point.offset);
    cookies.push_back(point.cookie);
    semaphores.push_back(point.semaphore_offset);
  }
  const MultiLinkAttributes attributes{.program = static_cast<std::uint32_t>(program),
                                       .path = path.c_str(),
                                       .offsets = offsets.data(),
                                       .semaphore_offsets = semaphores.data(),
                                       .cookies = cookies.data(),
                                       .count = static_cast<std::uint32_t>(points.size()),
                                       .pid = pid};
  return Fd(static_cast<int>(::syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes)));
}

Fd create_perf_link(int program, const std::string& path, pid_t pid, ProbePoint point) {
  static const std::uint32_t kType = uprobe_event_type().value_or(PERF_TYPE_MAX);
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = kType;
  attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
  attributes.config = point.semaphore_offset << 32;
  attributes.probe_offset = point.offset;
  const Fd event(static_cast<int>(::syscall(SYS_perf_event_open, &attributes, pid == kEveryProcess ? -1 : pid,
                                            pid == kEveryProcess ? 0 : -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) {
    return {};
  }
  bpf_link_create_opts options{};
  options.sz = sizeof options;
  options.perf_event.bpf_cookie = point.cookie;
  // The link keeps the event alive.
  return Fd(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options));
}

std::optional<std::uint32_t> uprobe_event_type() {
  const std::string text = read_file("/sys/bus/event_source/devices/uprobe/type", 64).value_or("");
  return parse_integer<std::uint32_t>(first_line(text));
}

}  // namespace infertrace
