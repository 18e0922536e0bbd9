// Bounded file access that is safe on paths which someone else controls.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

// Opens for reading. A device or FIFO is refused before it is opened, since opening one can block or act.
Result<Fd> open_regular_file(const std::string& path);

// Reads a regular or /proc file whole, and fails if it is longer than `max_bytes`.
Result<std::string> read_file(const std::string& path, std::size_t max_bytes);

std::optional<std::string> read_link(const std::string& path);

// An agent, beside the program or where it is installed.
std::optional<std::string> find_own_library(std::string_view name);

// Returns false, with errno set, unless everything was written.
bool write_all(int fd, std::string_view bytes);

struct Pipe {
  Fd read_end;
  Fd write_end;
};

// Both ends close on exec.
Result<Pipe> make_pipe();

// Blocks until every writer has closed the pipe, or has died.
void wait_for_close(const Fd& read_end);

}  // namespace infertrace
