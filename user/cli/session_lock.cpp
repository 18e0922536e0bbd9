#include "cli/session_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/text.h"
#include "capture/proc.h"
#include "cli/console.h"
#include "cli/control_socket.h"

namespace infertrace {
namespace {

// The file holds this line, then the holder's pid, start time and command line. An agent adds one more.
constexpr std::string_view kFirstLine = "infertrace session lock\n";
constexpr std::size_t kHolderLines = 4;
constexpr std::string_view kYieldsLine = "serves, and yields\n";
constexpr std::string_view kServesLine = "serves\n";
// An agent that has just started is analysing every library on the host.
constexpr std::int64_t kYieldPatienceNs = 60 * kSecond;
constexpr std::size_t kMaxCommandWidth = 200;
constexpr std::size_t kMaxLockBytes = 4096;
constexpr std::int64_t kRetryNs = 20 * kMillisecond;

Result<Fd> open_lock(const std::string& path) {
  constexpr const char* kHint = "give --lock-file a new path in a folder that only root can write to";
  ::mkdir(std::filesystem::path(path).parent_path().c_str(), 0755);
  // Mode 0600, because anyone who can open the file can hold the lock.
  Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    return fail(
        fmt::format("cannot open the lock file {}: {}", path, errno == ELOOP ? "it is a link" : errno_text()),
        kHint);
  }
  if (!S_ISREG(status.st_mode) || status.st_uid != ::geteuid()) {
    return fail(fmt::format("the lock file {} is not a regular file that root owns", path), kHint);
  }
  const auto content = read_file(file.self_path(), kMaxLockBytes);
  if (!content || !(content->empty() || content->starts_with(kFirstLine))) {
    return fail(fmt::format("{} is not a lock file of infertrace's, and was left as it is", path), kHint);
  }
  return file;
}

void write_holder(const Fd& file, LockManners manners) {
  const std::string command = shorten(printable(join(read_command_line(::getpid()), " ")), kMaxCommandWidth);
  const std::string text =
      fmt::format("{}{}\n{}\n{}\n{}", kFirstLine, ::getpid(), unix_ns(), command.substr(0, kMaxLockBytes / 2),
                  manners == LockManners::Keeps             ? ""
                  : manners == LockManners::ServesAndYields ? kYieldsLine
                                                            : kServesLine);
  if (::ftruncate(file.get(), 0) != 0 || ::lseek(file.get(), 0, SEEK_SET) != 0 ||
      !write_all(file.get(), text)) {
    print_note("warning: cannot note this session in the lock file: " + errno_text());
  }
}

std::string read_holder(const std::string& path) {
  const std::string text = read_file(path, kMaxLockBytes).value_or("");
  const auto lines = split(text, '\n');
  if (lines.size() < kHolderLines) {
    return "it is just starting";
  }
  const std::int64_t age_ns = unix_ns() - parse_integer<std::int64_t>(lines[2]).value_or(0);
  return fmt::format("pid {} ({}), running for {}", lines[1], lines[3],
                     format_duration(std::max<std::int64_t>(age_ns, 0)));
}

LockManners holders_manners(const Fd& file) {
  const std::string text = read_file(file.self_path(), kMaxLockBytes).value_or("");
  if (split(text, '\n').size() <= kHolderLines) {
    return LockManners::Keeps;
  }
  return text.ends_with(kYieldsLine) ? LockManners::ServesAndYields : LockManners::ServesAndKeeps;
}

tl::unexpected<Error> refusal(const Fd& file, bool has_waited) {
  const char* hint =
      has_waited ? "end that session, or wait longer" : "end that session, or queue with --wait";
  if (holders_manners(file) != LockManners::Keeps) {
    hint =
        "it is an agent, whose figures `infertrace summary -p PID` shows; to trace in its place, stop it "
        "first";
  }
  return fail("another session holds the lock: " + read_holder(file.self_path()), hint, ErrorKind::Busy);
}

}  // namespace

Result<std::optional<SessionLock>> SessionLock::acquire(const std::string& path, LockManners manners,
                                                        std::int64_t wait_ns, Signals& signals) {
  SessionLock lock(path, manners, TRY(open_lock(path)));
  const std::int64_t began_ns = monotonic_ns();
  Fd request;  // the agent leaves the lock alone for as long as this is open
  for (bool has_told = false; !lock.try_take();) {
    if (errno != EWOULDBLOCK) {
      return fail(fmt::format("cannot lock {}: {}", path, errno_text()),
                  "put --lock-file on a local file system");
    }
    const bool will_yield =
        manners == LockManners::Keeps && holders_manners(lock.file_) == LockManners::ServesAndYields;
    if (monotonic_ns() - began_ns >= std::max(wait_ns, will_yield ? kYieldPatienceNs : 0)) {
      return refusal(lock.file_, wait_ns > 0);
    }
    if (will_yield && (!request || has_hung_up(request))) {
      request = ask_to_yield(path);
    }
    if (!std::exchange(has_told, true)) {
      print_note((will_yield ? "asking the agent to pause until this session ends: "
                             : "waiting for another session: ") +
                 read_holder(lock.file_.self_path()));
    }
    signals.wait(kRetryNs);
    if (signals.stop_requests() > 0) {
      return std::optional<SessionLock>();
    }
  }
  return std::optional(std::move(lock));
}

bool SessionLock::try_take() {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    return false;
  }
  write_holder(file_, manners_);
  return true;
}

void SessionLock::release() {
  ::flock(file_.get(), LOCK_UN);
}

// Taking the lock even for a moment could turn a real session away, so this asks the kernel who has it.
std::optional<std::string> describe_lock_holder(const std::string& path) {
  const std::string text = read_file(path, kMaxLockBytes).value_or("");
  const auto lines = split(text, '\n');
  struct stat status{};
  if (lines.size() < kHolderLines || ::stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  constexpr std::size_t kMaxLocksBytes = 16U << 20;
  const std::string locks = read_file("/proc/locks", kMaxLocksBytes).value_or("");
  for (const std::string_view line : split(locks, '\n')) {
    // "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF"
    const auto fields = split(line, ' ');
    if (fields.size() > 5 && fields[1] == "FLOCK" && fields[4] == lines[1] &&
        fields[5].ends_with(fmt::format(":{}", status.st_ino))) {
      return read_holder(path);
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
