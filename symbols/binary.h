// One file's code: where its functions are and what they decode to. Tables are built on first use.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "symbols/elf_file.h"
#include "symbols/frame_table.h"
#include "symbols/mapped_file.h"
#include "symbols/relocations.h"

namespace infertrace {

// Also for a function together with all that it continues into.
constexpr std::uint64_t kMaxFunctionBytes = 4U << 20;

class Binary {
 public:
  static Result<std::unique_ptr<Binary>> open(const MappedFile& file);
  Binary(FileId id, ElfFile elf);
  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;

  const FileId& id() const { return id_; }
  const ElfFile& elf() const { return elf_; }
  const Isa& isa() const { return isa_; }
  const FrameTable& frames();
  const Relocations& relocations();

  // The function or cold part around `address`, by .eh_frame or else by a symbol's size.
  std::optional<AddressRange> range_at(std::uint64_t address);
  // Fails for a symbol that is not the start of a function with known bounds.
  Result<AddressRange> function_of(const Symbol& symbol);

  // Succeeds only if all of `range` is instructions and every jump within it lands on one. A probe in the
  // middle of an instruction, or on data, would corrupt the target.
  Result<std::vector<Instruction>> decode(AddressRange range);

  // The symbol that the code at `address` jumps straight to, if it is a linker's stub.
  std::optional<std::string_view> stub_target(std::uint64_t address);

 private:
  Result<std::vector<Instruction>> decode_afresh(AddressRange range) const;

  FileId id_;
  ElfFile elf_;
  const Isa& isa_;
  std::optional<FrameTable> frames_;
  std::optional<Relocations> relocations_;
  std::optional<std::map<std::uint64_t, std::uint64_t>> symbol_ends_;
  std::map<AddressRange, Result<std::vector<Instruction>>> decoded_;
  std::uint64_t decoded_bytes_ = 0;
  std::uint64_t visited_bytes_ = 0;
};

}  // namespace infertrace
