// What .eh_frame says about a file's code. Stripping keeps that section, so it gives the bounds of
// functions that have no symbol.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/frame_program.h"

namespace infertrace {

class FrameTable {
 public:
  // `elf` must outlive it.
  FrameTable(const ElfFile& elf, EmptyFrame empty);
  FrameTable(const FrameTable&) = delete;
  FrameTable& operator=(const FrameTable&) = delete;

  // A function, or the cold part that a compiler split off one.
  std::optional<AddressRange> range_at(std::uint64_t address) const;

  // True where the function is known to have something on the stack. A jump from there is no tail call,
  // and a range that starts there is a cold part.
  bool stack_in_use(std::uint64_t address) const;

 private:
  struct Common {
    FrameCommon frame;
    std::uint8_t encoding = 0;  // of its entries' addresses
    bool has_extras = false;    // each has some bytes before its instructions, led by their count
  };
  struct Entry {
    AddressRange range;
    const Common* common = nullptr;
    std::span<const std::uint8_t> rest;  // what follows the addresses
  };

  void load(const ElfFile& elf, const Section& section);
  const Entry* entry_at(std::uint64_t address) const;

  EmptyFrame empty_;
  std::map<std::uint64_t, Common> commons_;  // by offset
  std::vector<Entry> entries_;               // sorted
  mutable std::map<const Entry*, std::vector<std::uint64_t>> stack_changes_;
};

}  // namespace infertrace
