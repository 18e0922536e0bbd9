#include "capture/guardian.h"

#include <bpf/bpf.h>
#include <sys/prctl.h>
#include <sys/wait.h>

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
  // Bounded, because a process that is stopped for a reason of its own may stop again each time.
  constexpr int kMaxSweeps = 10 * kQuietSweeps;
  for (int sweep = 0, quiet = 0; quiet < kQuietSweeps && sweep < kMaxSweeps; ++sweep) {
    quiet = continue_held_processes(map) ? 0 : quiet + 1;
    std::this_thread::sleep_for(kSweepPause);
  }
  if (anchor > 0 && ::kill(anchor, SIGKILL) == 0) {
    ::waitpid(anchor, nullptr, 0);
  }
  ::_exit(0);
}

}  // namespace

Result<Fd> start_guardian(int processes_map) {
  Pipe pipe = TRY(make_pipe());
  Pipe started = TRY(make_pipe());
  const pid_t child = ::fork();
  if (child < 0) {
    return fail("cannot start the guardian process: " + errno_text(), "raise the limit on processes");
  }
  if (child == 0) {
    guard(processes_map, pipe.read_end);
  }
  // The guardian closes its copy once it is in place.
  started.write_end.reset();
  wait_for_close(started.read_end);
  return std::move(pipe.write_end);
}

}  // namespace infertrace
