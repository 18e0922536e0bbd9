// What the dynamic loader will write into a file's pointer slots.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"

namespace infertrace {

class Relocations {
 public:
  explicit Relocations(const ElfFile& elf);

  // The address within this file that the slot will point to.
  std::optional<std::uint64_t> pointer_at(std::uint64_t slot) const;
  // The symbol that a slot of the global offset table is bound to.
  std::optional<std::string_view> import_at(std::uint64_t slot) const;

 private:
  struct Entry {
    std::uint64_t slot = 0;
    std::optional<std::uint64_t> value;
    std::optional<std::string_view> import;
  };

  void load(const Section& table);
  const Entry* find(std::uint64_t slot) const;

  const ElfFile& elf_;
  std::vector<Entry> entries_;  // sorted by slot
};

}  // namespace infertrace
