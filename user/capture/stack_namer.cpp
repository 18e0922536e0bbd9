#include "capture/stack_namer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

// JIT code is freed and its addresses are used again, so no name is believed for longer than this.
constexpr std::int64_t kNameLifeNs = 5 * kSecond;
constexpr std::size_t kMaxKnownAddresses = 65536;

// Every thread starts in the C library.
bool is_c_library(std::string_view file) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"libc.so", "libc-2", "libpthread", "ld-musl"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return file.starts_with(prefix); });
}

}  // namespace

StackId StackNamer::name(const Record& record) {
  if (record.callers.empty()) {
    return 0;
  }
  if (record.header.time_ns >= expires_ns_ || known_.size() > kMaxKnownAddresses) {
    known_.clear();
    mappings_.clear();
    mappings_snapshot_ = {};
    expires_ns_ = record.header.time_ns + kNameLifeNs;
  }
  StackDefined stack;
  for (const std::uint64_t return_address : record.callers) {
    // The call itself may be its function's last instruction.
    const Named frame = look_up(return_address - 1, record.header.time_ns);
    if (frame.place == Place::NotCode) {
      break;
    }
    stack.frames.push_back(frame.name);
    stack.complete = frame.place == Place::ThreadStart;
    // A compiled Java method need not link its frame, and what follows would then skip callers unnoticed.
    // The innermost is the wrapper of a native method, which always does.
    if (is_jvm_ && frame.place == Place::Jit && stack.frames.size() > 1 && frame.name.ends_with(')') &&
        !jit_.jvm_keeps_frame_pointers()) {
      break;
    }
  }
  if (!stack.complete && stack.frames.size() < IT_MAX_CALLERS && !std::exchange(warned_, true)) {
    warn_cut_short(is_jvm_);
  }
  return scope_.definitions().stack(std::move(stack));
}

StackNamer::Named StackNamer::look_up(std::uint64_t address, std::int64_t seen_ns) {
  if (const auto known = known_.find(address); known != known_.end()) {
    return known->second;
  }
  const Mapping* mapping = find_code(address, seen_ns);
  Named named;
  bool is_certain = mappings_snapshot_.covers(seen_ns);
  if (mapping != nullptr && !mapping->path.empty()) {
    named = name_native(*mapping, address);
    is_certain = true;
  } else if (mapping != nullptr) {
    named = {Place::Jit, jit_.name_at(address, seen_ns, is_jvm_)};
    is_certain = jit_.covers(seen_ns);
  }
  if (is_certain) {
    known_.emplace(address, named);
  }
  return named;
}

const Mapping* StackNamer::find_code(std::uint64_t address, std::int64_t seen_ns) {
  const auto find = [&]() -> const Mapping* {
    const auto after =
        std::ranges::upper_bound(mappings_, address, {}, [](const auto& each) { return each.range.start; });
    const bool inside = after != mappings_.begin() && std::prev(after)->range.contains(address);
    return inside && std::prev(after)->executable ? &*std::prev(after) : nullptr;
  };
  if (find() == nullptr) {
    mappings_snapshot_.retake_if_due(seen_ns, [&] {
      mappings_ = read_maps(live_thread(pid_).value_or(pid_)).value_or(mappings_);
      is_jvm_ = std::ranges::any_of(mappings_,
                                    [](const auto& each) { return base_name(each.path) == "libjvm.so"; });
    });
  }
  return find();
}

StackNamer::Named StackNamer::name_native(const Mapping& mapping, std::uint64_t address) {
  const std::string_view file_name = base_name(mapping.path);
  const std::uint64_t offset = address - mapping.range.start + mapping.offset;
  const std::string open_path = mapping_open_path(live_thread(pid_).value_or(pid_), mapping);
  const auto id = identify_file(open_path);
  const auto function = id ? functions_.name_at({*id, mapping.path, open_path}, offset) : std::nullopt;
  return {is_c_library(file_name) ? Place::ThreadStart : Place::Native,
          function.value_or(fmt::format("{}+{:#x}", file_name, offset + 1))};
}

void StackNamer::warn_cut_short(bool is_jvm) {
  scope_.sink().accept(Warning{
      "stack_cut_short", fmt::format("some stacks are cut short, at code that keeps no frame pointer; {}",
                                     is_jvm && !jit_.jvm_keeps_frame_pointers()
                                         ? "start the JVM with -XX:+PreserveFramePointer"
                                         : "build the callers with -fno-omit-frame-pointer")});
}

}  // namespace infertrace
