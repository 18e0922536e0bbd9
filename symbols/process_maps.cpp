#include "symbols/process_maps.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxMapsBytes = 256U << 20;
constexpr int kHex = 16;

// "START-END PERMISSIONS OFFSET DEVICE INODE PATH", where the path may hold spaces.
std::optional<Mapping> parse_line(std::string_view line) {
  constexpr std::size_t kFields = 5;
  const std::size_t path_at = std::min(line.find('/'), line.size());
  const auto fields = split(line.substr(0, path_at), ' ');
  if (fields.size() < kFields || fields[1].size() != 4) {
    return std::nullopt;
  }
  const bool has_path = fields.size() == kFields && path_at < line.size();
  if (!has_path && fields[1][2] != 'x') {
    return std::nullopt;
  }
  const std::size_t dash = fields[0].find('-');
  const auto start = parse_integer<std::uint64_t>(fields[0].substr(0, dash), kHex);
  const auto end = parse_integer<std::uint64_t>(fields[0].substr(dash + 1), kHex);
  const auto offset = parse_integer<std::uint64_t>(fields[2], kHex);
  if (!start || !end || !offset || *start >= *end) {
    return std::nullopt;
  }
  constexpr std::string_view kDeleted = " (deleted)";
  std::string_view path = has_path ? line.substr(path_at) : "";
  if (path.ends_with(kDeleted)) {
    path.remove_suffix(kDeleted.size());
  }
  return Mapping{{*start, *end}, *offset, fields[1][2] == 'x', fields[1][3] == 's', std::string(path)};
}

}  // namespace

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(text, '\n')) {
    if (auto mapping = parse_line(line)) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

Result<std::vector<Mapping>> read_maps(pid_t pid) {
  return parse_maps(TRY(read_file(fmt::format("/proc/{}/maps", pid), kMaxMapsBytes)));
}

std::string mapping_open_path(pid_t pid, const Mapping& mapping) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.range.start, mapping.range.end);
}

Result<std::vector<MappedFile>> mapped_code_files(pid_t pid) {
  std::vector<MappedFile> files;
  for (const Mapping& mapping : TRY(read_maps(pid))) {
    // The kernel puts no breakpoint into a shared mapping; those are JIT code caches.
    if (!mapping.executable || mapping.shared || mapping.path.empty()) {
      continue;
    }
    std::string open_path = mapping_open_path(pid, mapping);
    errno = 0;
    const std::optional<FileId> id = identify_file(open_path);
    if (!id && errno == EPERM) {
      return fail(fmt::format("no permission to open the files that process {} has mapped", pid),
                  "run infertrace with sudo; in a container it needs CAP_SYS_ADMIN", ErrorKind::Denied);
    }
    if (id && std::ranges::find(files, *id, &MappedFile::id) == files.end()) {
      files.push_back({*id, mapping.path, std::move(open_path), mapping.range.start, mapping.offset,
                       mapping.range.size()});
    }
  }
  return files;
}

}  // namespace infertrace
