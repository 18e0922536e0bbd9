// A file that holds code, and an identity for it that survives deletion, renaming and mount namespaces.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

// Size and time tell a reused inode number, or a file rewritten in place, from the one that was analysed.
struct FileId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;

  auto operator<=>(const FileId&) const = default;
};

struct MappedFile {
  FileId id;
  std::string path;           // as its process sees it
  std::string open_path;      // as the tracer reaches it
  std::uint64_t address = 0;  // of one executable mapping, which starts at `offset` in the file
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// Empty unless `path` leads to a regular file.
std::optional<FileId> identify_file(const std::string& path);

// Each mount of an overlay file system has device numbers of its own, so one library has as many identities
// as there are containers. From now on `resolve`, unless it is empty, gives such files the identity of their
// layer.
using LayerResolver = std::function<FileId(const std::string& path, const FileId& seen)>;
void resolve_layers_with(LayerResolver resolve);

// Fails if `open_path` has come to name another file.
Result<Fd> open_mapped_file(const MappedFile& file);

}  // namespace infertrace
