#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <filesystem>

namespace infertrace {
namespace {

tl::unexpected<Error> cannot_read(const std::string& path) {
  const bool denied = errno == EACCES || errno == EPERM;
  return fail(fmt::format("cannot read {}: {}", path, errno_text()),
              denied ? "run infertrace with sudo" : "check the path",
              denied ? ErrorKind::Denied : ErrorKind::Failure);
}

}  // namespace

Result<Fd> open_regular_file(const std::string& path) {
  const Fd location(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!location || ::fstat(location.get(), &status) != 0) {
    return cannot_read(path);
  }
  if (!S_ISREG(status.st_mode)) {
    return fail(fmt::format("{} is not a regular file", path), "check the path");
  }
  Fd file(::open(location.self_path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) {
    return cannot_read(path);
  }
  return file;
}

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const Fd file = TRY(open_regular_file(path));
  std::string content;
  std::array<char, 16384> chunk{};
  while (true) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count < 0) {
      return cannot_read(path);
    }
    if (count == 0) {
      return content;
    }
    content.append(chunk.data(), static_cast<std::size_t>(count));
    if (content.size() > max_bytes) {
      return fail(fmt::format("{} is longer than the limit of {} bytes", path, max_bytes), "check the path");
    }
  }
}

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
  if (length <= 0) {
    return std::nullopt;
  }
  return std::string(target.data(), static_cast<std::size_t>(length));
}

std::optional<std::string> find_own_library(std::string_view name) {
  const auto folder = std::filesystem::path(read_link("/proc/self/exe").value_or("")).parent_path();
  for (const auto& place : {folder, folder.parent_path() / "lib" / "infertrace"}) {
    std::string path = place / name;
    if (::access(path.c_str(), R_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      // Whoever shares the descriptor may have made it non-blocking.
      pollfd writable{.fd = fd, .events = POLLOUT, .revents = 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return fail("cannot make a pipe: " + errno_text(), "raise the limit on open files (ulimit -n)");
  }
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void wait_for_close(const Fd& read_end) {
  char byte = 0;
  while (::read(read_end.get(), &byte, 1) < 0 && errno == EINTR) {
  }
}

}  // namespace infertrace
