#include "cli/console.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

std::optional<std::string>& held_notes() {
  static std::optional<std::string> notes;
  return notes;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Result<> secure_standard_streams() {
  const int flags = ::fcntl(STDOUT_FILENO, F_GETFL);
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      ::open("/dev/null", O_RDWR);
    }
  }
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
    return fail(output_error("stdout", EBADF));
  }
  return {};
}

void print_note(std::string_view message) {
  constexpr std::size_t kMaxHeldBytes = 1U << 20;
  const std::string line = fmt::format("infertrace: {}\n", printable(message));
  if (std::optional<std::string>& held = held_notes(); !held) {
    write_all(STDERR_FILENO, line);
  } else if (held->size() < kMaxHeldBytes) {
    *held += line;
  }
}

void hold_notes() {
  held_notes().emplace();
}

void release_notes() {
  write_all(STDERR_FILENO, std::exchange(held_notes(), std::nullopt).value_or(""));
}

void print_error(const Error& error) {
  print_note(error.message);
  if (!error.hint.empty()) {
    write_all(STDERR_FILENO, fmt::format("  fix: {}\n", printable(error.hint)));
  }
}

Result<> print_result(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) {
    return fail(output_error("stdout", errno));
  }
  return {};
}

Error output_error(std::string_view destination, int code) {
  if (code == EBADF || code == EPIPE) {
    return {fmt::format("cannot write results: {} is closed", destination),
            "keep its reader running, or write to a file with -o FILE"};
  }
  return {fmt::format("cannot write results to {}: {}", destination, errno_text(code)),
          "give -o a file in a folder that exists and has room"};
}

std::size_t output_width(int fd) {
  constexpr std::size_t kUnlimited = 1000;
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    return size.ws_col;
  }
  const std::size_t columns = parse_integer<std::size_t>(variable("COLUMNS")).value_or(0);
  return columns > 0 ? columns : kUnlimited;
}

bool wants_colour(int fd) {
  return ::isatty(fd) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

}  // namespace infertrace
