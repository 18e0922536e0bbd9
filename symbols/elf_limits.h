// How much an ELF file may ask of its reader. A sparse file can claim any size for free, and any number of
// headers can describe the same bytes.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

// Tables are read whole.
constexpr std::uint64_t kMaxTableBytes = 1ULL << 30;

// Comes before libelf, which allocates for each header when it opens a file.
Result<> check_elf_header(const Fd& file, const std::string& name);

// Sums up one file's sections and names as they are read.
class ElfTotals {
 public:
  explicit ElfTotals(const std::string& name) : name_(name) {}

  // The section must lie within the file.
  Result<> add_section(const Elf64_Shdr& header);
  Result<> add_name(std::size_t bytes);

 private:
  const std::string& name_;
  std::uint64_t table_bytes_ = 0;
  std::uint64_t loaded_bytes_ = 0;
  std::uint64_t name_bytes_ = 0;
};

}  // namespace infertrace
