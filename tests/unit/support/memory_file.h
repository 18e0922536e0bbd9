// Bytes that have a path, for the readers that take one.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <string_view>

#include "base/files.h"
#include "symbols/mapped_file.h"

namespace infertrace {

class MemoryFile {
 public:
  // Zeros that take no memory follow the bytes, up to `sparse_size`.
  explicit MemoryFile(std::string_view bytes, off_t sparse_size = 0)
      : file_(::memfd_create("input", MFD_CLOEXEC)) {
    if (!write_all(file_.get(), bytes) || (sparse_size > 0 && ::ftruncate(file_.get(), sparse_size) != 0)) {
      std::abort();
    }
  }

  std::string path() const { return file_.self_path(); }
  MappedFile mapped() const { return {identify_file(path()).value_or(FileId()), "/lib.so", path()}; }

 private:
  Fd file_;
};

}  // namespace infertrace
