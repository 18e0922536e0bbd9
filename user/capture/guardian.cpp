#include "capture/guardian.h"

#include <bpf/bpf.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "bpf/abi.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

// A dead tracer's probes take a moment to go, and can hold a process until they have.
constexpr auto kSweepPause = std::chrono::milliseconds(10);
constexpr int kQuietSweeps = 50;

bool continue_held_processes(int map) {
  bool found = false;
  pid_t pid = 0;
  for (const pid_t* previous = nullptr; bpf_map_get_next_key(map, previous, &pid) == 0; previous = &pid) {
    it_process process{};
    if (bpf_map_lookup_elem(map, &pid, &process) != 0 || process.ever_held == 0) {
      continue;
    }
    const auto stat = read_stat(live_thread(pid).value_or(pid));
    if (stat && stat->state == 'T') {
      ::kill(pid, SIGCONT);
      found = true;
    }
  }
  return found;
}

// Killing the tracer by its name or command line must not take the guardian along.
void rename_self() {
  constexpr std::string_view kName = "it-guardian";
  ::prctl(PR_SET_NAME, kName.data());
  std::string arguments = read_file("/proc/self/cmdline", 1U << 21).value_or("");
  if (arguments.size() > kName.size()) {
    std::ranges::fill(arguments, '\0');
    kName.copy(arguments.data(), kName.size());
    std::ranges::copy(arguments, program_invocation_name);
  }
}

[[noreturn]] void guard(int map, int pipe) {
  ::setsid();
  rename_self();
  // Keeping any other descriptor would keep a probe, the lock or the user's pipeline open.
  const auto [low, high] = std::minmax({static_cast<unsigned>(map), static_cast<unsigned>(pipe)});
  ::close_range(0, low - 1, 0);
  ::close_range(low + 1, high - 1, 0);
  ::close_range(high + 1, ~0U, 0);
  char byte = 0;
  while (::read(pipe, &byte, 1) < 0 && errno == EINTR) {
  }
  // Bounded, because a process that is stopped for a reason of its own may stop again each time.
  constexpr int kMaxSweeps = 10 * kQuietSweeps;
  for (int sweep = 0, quiet = 0; quiet < kQuietSweeps && sweep < kMaxSweeps; ++sweep) {
    quiet = continue_held_processes(map) ? 0 : quiet + 1;
    std::this_thread::sleep_for(kSweepPause);
  }
  ::_exit(0);
}

}  // namespace

Result<Fd> start_guardian(int processes_map) {
  Pipe pipe = TRY(make_pipe());
  const pid_t child = ::fork();
  if (child < 0) {
    return fail("cannot start the guardian process: " + errno_text(), "raise the limit on processes");
  }
  if (child == 0) {
    guard(processes_map, pipe.read_end.get());
  }
  return std::move(pipe.write_end);
}

}  // namespace infertrace
