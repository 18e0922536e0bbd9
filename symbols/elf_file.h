// A 64-bit ELF executable or library. The file is untrusted: it is read, never mapped, so that truncating
// it cannot crash the tracer, and every table is checked against the file's size.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "symbols/elf_limits.h"
#include "symbols/isa.h"

struct Elf;

namespace infertrace {

enum class SymbolKind : std::uint8_t { Function, Ifunc, Object };

struct Symbol {
  std::string_view name;  // without a version; lives as long as the ElfFile
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  SymbolKind kind = SymbolKind::Function;
  bool exported = false;
  std::uint32_t digest = 0;  // of the name, so that a search need not touch each one

  bool is_named(std::string_view text, std::uint32_t text_digest) const {
    return digest == text_digest && name == text;
  }
};

std::uint32_t digest_of(std::string_view name);

struct Section {
  std::size_t index = 0;
  std::string_view name;
  AddressRange range;
  std::uint32_t type = 0;
  std::uint32_t linked_index = 0;
  std::uint64_t flags = 0;
};

class ElfFile {
 public:
  // `name` is what errors call the file.
  static Result<ElfFile> open(Fd file, const std::string& name);

  Arch arch() const { return arch_; }
  Elf* handle() const { return elf_.get(); }
  const std::vector<Section>& sections() const { return sections_; }

  // Defined symbols of both symbol tables.
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const Symbol* find_symbol(std::string_view name) const;

  Result<std::vector<std::uint8_t>> read(AddressRange range) const;
  // Empty unless a terminator comes within `max_length` bytes.
  std::optional<std::string> read_string(std::uint64_t address, std::size_t max_length) const;
  // Empty unless all of `range` is in one executable segment.
  std::optional<std::uint64_t> code_offset(AddressRange range) const;
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  std::optional<std::uint64_t> address_of(std::uint64_t offset) const;

 private:
  struct Segment {
    AddressRange range;
    std::uint64_t offset = 0;
    bool executable = false;
  };
  struct Closer {
    void operator()(Elf* elf) const;
  };

  ElfFile() = default;
  // These give false for a damaged file.
  bool load_segments(std::uint64_t file_size);
  Result<bool> load_sections(std::uint64_t file_size, ElfTotals& totals);
  Result<bool> load_symbols(const Section& table, ElfTotals& totals);

  const Segment* segment_of(AddressRange range) const;

  Fd file_;
  std::unique_ptr<Elf, Closer> elf_;
  Arch arch_ = Arch::X8664;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<Symbol> symbols_;
};

}  // namespace infertrace
