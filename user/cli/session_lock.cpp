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

namespace infertrace {
namespace {

// The file holds this line, then the holder's pid, start time and command line.
constexpr std::string_view kFirstLine = "infertrace session lock\n";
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

void write_holder(const Fd& file) {
  const std::string command = shorten(printable(join(read_command_line(::getpid()), " ")), kMaxCommandWidth);
  const std::string text =
      fmt::format("{}{}\n{}\n{}\n", kFirstLine, ::getpid(), unix_ns(), command.substr(0, kMaxLockBytes / 2));
  if (::ftruncate(file.get(), 0) != 0 || !write_all(file.get(), text)) {
    print_note("warning: cannot note this session in the lock file: " + errno_text());
  }
}

std::string read_holder(const std::string& path) {
  const std::string text = read_file(path, kMaxLockBytes).value_or("");
  const auto lines = split(text, '\n');
  if (lines.size() != 4) {
    return "it is just starting";
  }
  const std::int64_t age_ns = unix_ns() - parse_integer<std::int64_t>(lines[2]).value_or(0);
  return fmt::format("pid {} ({}), running for {}", lines[1], lines[3],
                     format_duration(std::max<std::int64_t>(age_ns, 0)));
}

}  // namespace

Result<Fd> acquire_session_lock(const std::string& path, std::int64_t wait_ns, Signals& signals) {
  Fd file = TRY(open_lock(path));
  const std::int64_t deadline_ns = monotonic_ns() + wait_ns;
  for (bool first = true; ::flock(file.get(), LOCK_EX | LOCK_NB) != 0; first = false) {
    if (errno != EWOULDBLOCK) {
      return fail(fmt::format("cannot lock {}: {}", path, errno_text()),
                  "put --lock-file on a local file system");
    }
    if (monotonic_ns() >= deadline_ns) {
      return fail("another session holds the lock: " + read_holder(file.self_path()),
                  wait_ns > 0 ? "end that session, or wait longer" : "end that session, or queue with --wait",
                  ErrorKind::Busy);
    }
    if (first) {
      print_note("waiting for another session: " + read_holder(file.self_path()));
    }
    signals.wait(kRetryNs);
    if (signals.stop_requests() > 0) {
      return Fd();
    }
  }
  write_holder(file);
  return file;
}

// Taking the lock even for a moment could turn a real session away, so this asks the kernel who has it.
std::optional<std::string> describe_lock_holder(const std::string& path) {
  const std::string text = read_file(path, kMaxLockBytes).value_or("");
  const auto lines = split(text, '\n');
  struct stat status{};
  if (lines.size() != 4 || ::stat(path.c_str(), &status) != 0) {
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
