// What .eh_frame says about a file's code. Stripping keeps that section, so it gives the bounds of
// functions that have no symbol.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "symbols/elf_file.h"

struct Dwarf_CFI_s;

namespace infertrace {

class FrameTable {
 public:
  FrameTable(const ElfFile& elf, EmptyFrame empty);

  // A function, or the cold part that a compiler split off one.
  std::optional<AddressRange> range_at(std::uint64_t address) const;

  // True where the function is known to have something on the stack. A jump from there is no tail call,
  // and a range that starts there is a cold part.
  bool stack_in_use(std::uint64_t address) const;

 private:
  struct Closer {
    void operator()(Dwarf_CFI_s* cfi) const;
  };

  EmptyFrame empty_;
  std::vector<AddressRange> ranges_;  // sorted
  std::unique_ptr<Dwarf_CFI_s, Closer> cfi_;
};

}  // namespace infertrace
