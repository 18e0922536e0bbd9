// The files that a process has mapped.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "symbols/isa.h"
#include "symbols/mapped_file.h"

namespace infertrace {

struct Mapping {
  AddressRange range;
  std::uint64_t offset = 0;
  bool executable = false;
  bool shared = false;
  std::string path;  // without " (deleted)"; empty for anonymous memory
};

// Keeps the lines of /proc/PID/maps that name a path or hold code, and skips odd ones one by one.
std::vector<Mapping> parse_maps(std::string_view text);

Result<std::vector<Mapping>> read_maps(pid_t pid);

// Reaches the mapped file itself, also one that was deleted or replaced, or is in another mount namespace.
std::string mapping_open_path(pid_t pid, const Mapping& mapping);

// Each regular file with executable code, once.
Result<std::vector<MappedFile>> mapped_code_files(pid_t pid);

}  // namespace infertrace
