#include "capture/guardian.h"

#include <bpf/bpf.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "bpf/abi.h"

namespace infertrace {
namespace {

// A dead tracer's probes take a moment to go, and can hold a process until they have.
constexpr std::array kSweepPausesMs = {0, 10, 40, 150, 300};

void continue_held_processes(int map) {
  it_hold hold{};
  for (const it_hold* previous = nullptr; bpf_map_get_next_key(map, previous, &hold) == 0; previous = &hold) {
    ::kill(static_cast<pid_t>(hold.pid), SIGCONT);
  }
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

// If the tracer was all that linked its process group to the session, its death during a hold would make
// the kernel send SIGHUP to the whole group. A member whose parent is in another group is such a link too.
pid_t start_anchor() {
  const pid_t anchor = ::fork();
  if (anchor == 0) {
    ::close_range(0, ~0U, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) {
      ::pause();
    }
  }
  ::setpgid(0, 0);
  return anchor;
}

[[noreturn]] void guard(int map, const Fd& pipe) {
  sigset_t all{};
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  rename_self();
  const pid_t anchor = start_anchor();
  // Keeping any other descriptor would keep a probe, the lock or the user's pipeline open.
  const auto [low, high] = std::minmax({static_cast<unsigned>(map), static_cast<unsigned>(pipe.get())});
  ::close_range(0, low - 1, 0);
  ::close_range(low + 1, high - 1, 0);
  ::close_range(high + 1, ~0U, 0);
  wait_for_close(pipe);
  for (const int pause_ms : kSweepPausesMs) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    continue_held_processes(map);
  }
  if (anchor > 0 && ::kill(anchor, SIGKILL) == 0) {
    ::waitpid(anchor, nullptr, 0);
  }
  ::_exit(0);
}

}  // namespace

Result<Fd> start_guardian(int holds_map) {
  Pipe pipe = TRY(make_pipe());
  Pipe started = TRY(make_pipe());
  const pid_t child = ::fork();
  if (child < 0) {
    return fail("cannot start the guardian process: " + errno_text(), "raise the limit on processes");
  }
  if (child == 0) {
    guard(holds_map, pipe.read_end);
  }
  // The guardian closes its copy once it is in place.
  started.write_end.reset();
  wait_for_close(started.read_end);
  return std::move(pipe.write_end);
}

}  // namespace infertrace
