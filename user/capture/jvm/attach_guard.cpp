#include "capture/jvm/attach_guard.h"

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "capture/jvm/jvm_replies.h"
#include "capture/jvm/quit_handler.h"
#include "capture/proc.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

constexpr std::int64_t kStartUpNs = 5 * kSecond;
constexpr std::size_t kMaxCountersBytes = 4U << 20;

// '1' if the JVM says that it can be attached to.
// A JVM that monitors others maps their counters too.
std::optional<char> attach_capability(pid_t pid, pid_t own_pid, const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    if (mapping.path.find("/hsperfdata_") != std::string::npos &&
        base_name(mapping.path) == std::to_string(own_pid)) {
      const std::string counters = read_file(mapping_open_path(pid, mapping), kMaxCountersBytes).value_or("");
      return first_letter_of_counter(counters, "sun.rt.jvmCapabilities");
    }
  }
  return std::nullopt;
}

}  // namespace

Result<> check_may_signal(pid_t pid) {
  const auto stat = read_stat(pid);
  const auto identity = read_identity(pid);
  if (!stat || !identity) {
    return fail("it has exited");
  }
  const ErrorKind unless_starting = stat->age_ns < kStartUpNs ? ErrorKind::Busy : ErrorKind::Failure;
  const std::vector<Mapping> mappings = read_maps(pid).value_or(std::vector<Mapping>());
  const std::optional<char> capability = attach_capability(pid, identity->own_pid, mappings);
  if (capability == '0') {
    return fail("its attach mechanism is off", "start it without -XX:+DisableAttachMechanism");
  }
  if ((identity->caught_signals & (1U << (SIGQUIT - 1))) == 0 || !has_thread_named(pid, "Signal Dispatch")) {
    return fail("it has no attach socket, and the SIGQUIT that asks for one would kill it",
                "start it without -Xrs, or keep its /tmp/.java_pid file from being deleted", unless_starting);
  }
  if (capability != '1') {
    return fail("it has no attach socket, and no counters that say whether it can open one",
                "start it with -XX:+StartAttachListener", unless_starting);
  }
  // A native library, or a program that embeds the JVM, may have taken the signal over for ends of its own.
  const std::uint64_t handler = TRY(read_quit_handler(pid));
  if (std::ranges::none_of(mappings, [&](const Mapping& mapping) {
        return mapping.range.contains(handler) && base_name(mapping.path) == "libjvm.so";
      })) {
    return fail("it has no attach socket, and native code has taken over the SIGQUIT that asks for one",
                "start it with -XX:+StartAttachListener");
  }
  return {};
}

}  // namespace infertrace
