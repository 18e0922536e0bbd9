#include "capture/jit_names.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.h"
#include "capture/jvm/attach_client.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxMapBytes = 256U << 20;
// The ring is not read meanwhile.
constexpr std::int64_t kMapPatienceNs = 2 * kSecond;
// File times and a process's start time both tick coarsely.
constexpr std::int64_t kClockSlackNs = 50 * kMillisecond;

}  // namespace

std::string JitNames::name_at(std::uint64_t address, std::int64_t seen_ns, bool is_jvm) {
  snapshot_.retake_if_due(seen_ns, [&] {
    const Result<> asked = is_jvm ? ask_jvm() : Result<>();
    // A JVM's old map lists code that may be gone.
    const Result<> loaded = asked ? load() : asked;
    problem_ = loaded ? "" : loaded.error().message + "; " + loaded.error().hint;
    if (!loaded) {
      map_ = {};
    }
  });
  if (const std::string* name = map_.name_at(address)) {
    return *name;
  }
  sink_.accept(
      Warning{"frames_unnamed",
              "some JIT frames have no name: " +
                  (problem_.empty() ? "their code was not in the perf map when it was read" : problem_)});
  return "[unknown]";
}

Result<> JitNames::ask_jvm() {
  const auto ask = [&](const AttachRequest& request) {
    const std::int64_t deadline_ns = monotonic_ns() + kMapPatienceNs;
    // The JVM may be held, and this is the thread that would let it go.
    return jvm_request(pid_, request, [&] {
      const auto stat = read_stat(pid_);
      return monotonic_ns() < deadline_ns && stat && stat->state != 'T';
    });
  };
  if (!keeps_frame_pointers_) {
    keeps_frame_pointers_ = TRY(ask({"printflag", {"PreserveFramePointer"}})).find(":+") != std::string::npos;
  }
  TRY(ask({"jcmd", {"Compiler.perfmap"}}));
  return {};
}

Result<> JitNames::load() {
  constexpr const char* kHint = "start node with --perf-basic-prof, or Python with -X perf";
  const auto identity = read_identity(pid_);
  const auto stat = read_stat(pid_);
  if (!identity || !stat) {
    return fail("the process had exited", "its perf map is read only while it runs");
  }
  const std::string path = fmt::format("/tmp/perf-{}.map", identity->own_pid);
  const Fd file = open_in_root(pid_, path, O_PATH | O_NOFOLLOW);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail("the process has no perf map " + path, kHint);
  }
  const std::int64_t age_ns = unix_ns() - (status.st_mtim.tv_sec * kSecond) - status.st_mtim.tv_nsec;
  if (status.st_uid != identity->uid || age_ns > stat->age_ns + kClockSlackNs) {
    return fail(path + " was left by another process", kHint);
  }
  if (static_cast<std::size_t>(status.st_size) > kMaxMapBytes) {
    return fail(path + " is larger than 256 MB", "have the runtime list only functions");
  }
  // A hole costs the target nothing, and the tracer time and memory at each reading.
  if (const off_t hole = ::lseek(TRY(open_regular_file(file.self_path())).get(), 0, SEEK_HOLE);
      hole >= 0 && hole < status.st_size) {
    return fail(path + " has holes", "remove it, and do not truncate a map that the runtime has open");
  }
  map_ = TRY(PerfMap::parse(TRY(read_file(file.self_path(), kMaxMapBytes))));
  return {};
}

}  // namespace infertrace
