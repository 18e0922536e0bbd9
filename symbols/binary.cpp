#include "symbols/binary.h"

#include <fmt/core.h>

#include <algorithm>

namespace infertrace {
namespace {

// Symbols can overlap, so the size of a file does not bound the work.
constexpr std::uint64_t kMaxVisitedBytes = 128U << 20;

bool starts_instruction(const std::vector<Instruction>& instructions, std::uint64_t address) {
  return std::ranges::binary_search(instructions, address, {}, &Instruction::address);
}

}  // namespace

Result<std::unique_ptr<Binary>> Binary::open(const MappedFile& file) {
  Fd opened = TRY(open_mapped_file(file));
  return std::make_unique<Binary>(file.id, TRY(ElfFile::open(std::move(opened), file.path)));
}

Binary::Binary(FileId id, ElfFile elf)
    : id_(id), elf_(std::move(elf)), isa_(elf_.arch() == Arch::X8664 ? x86_64_isa() : arm64_isa()) {}

const FrameTable& Binary::frames() {
  return frames_ ? *frames_ : frames_.emplace(elf_, isa_.empty_frame());
}

const Relocations& Binary::relocations() {
  return relocations_ ? *relocations_ : relocations_.emplace(elf_);
}

std::optional<AddressRange> Binary::range_at(std::uint64_t address) {
  if (const auto range = frames().range_at(address)) {
    return range;
  }
  if (!symbol_ends_) {
    symbol_ends_.emplace();
    for (const Symbol& symbol : elf_.symbols()) {
      if (symbol.kind == SymbolKind::Function && symbol.size > 0) {
        symbol_ends_->emplace(symbol.address, symbol.address + symbol.size);
      }
    }
  }
  const auto after = symbol_ends_->upper_bound(address);
  if (after == symbol_ends_->begin() || std::prev(after)->second <= address) {
    return std::nullopt;
  }
  return AddressRange{std::prev(after)->first, std::prev(after)->second};
}

Result<AddressRange> Binary::function_of(const Symbol& symbol) {
  if (symbol.kind == SymbolKind::Ifunc) {
    return fail(
        "it is an IFUNC, which only picks an implementation at load time; probe that by its own name");
  }
  if (symbol.kind != SymbolKind::Function) {
    return fail("it is not a function");
  }
  if (frames().stack_in_use(symbol.address)) {
    return fail("it is a part of another function");
  }
  if (symbol.size > 0) {
    return AddressRange{symbol.address, symbol.address + symbol.size};
  }
  const auto range = range_at(symbol.address);
  if (!range || range->start != symbol.address) {
    return fail("its symbol has no size and .eh_frame does not cover it");
  }
  return *range;
}

// A function is looked at several times in a row, and small helpers again and again.
Result<std::vector<Instruction>> Binary::decode(AddressRange range) {
  constexpr std::uint64_t kMaxKeptBytes = 128U << 10;
  if (range.size() > kMaxFunctionBytes) {
    return fail(fmt::format("the code at {:#x} is longer than {} MB", range.start, kMaxFunctionBytes >> 20));
  }
  visited_bytes_ += range.size();
  if (visited_bytes_ > kMaxVisitedBytes) {
    return fail(fmt::format("{} MB of its file's code have been searched already; probe fewer functions",
                            kMaxVisitedBytes >> 20));
  }
  if (const auto known = decoded_.find(range); known != decoded_.end()) {
    return known->second;
  }
  if (decoded_bytes_ > kMaxKeptBytes) {
    decoded_.clear();
    decoded_bytes_ = 0;
  }
  decoded_bytes_ += range.size();
  return decoded_.emplace(range, decode_afresh(range)).first->second;
}

Result<std::vector<Instruction>> Binary::decode_afresh(AddressRange range) const {
  if (range.size() == 0 || !elf_.code_offset(range)) {
    return fail(fmt::format("the bounds of the code at {:#x} are implausible", range.start));
  }
  const std::vector<std::uint8_t> bytes = TRY(elf_.read(range));
  std::vector<Instruction> instructions = isa_.decode({range.start, bytes});
  const std::uint64_t end =
      instructions.empty() ? range.start : instructions.back().address + instructions.back().length;
  if (end != range.end) {
    return fail(fmt::format("the bytes at {:#x} do not decode", end));
  }
  for (const Instruction& each : instructions) {
    if (each.target && range.contains(*each.target) && !starts_instruction(instructions, *each.target)) {
      return fail(fmt::format("the jump at {:#x} lands inside an instruction", each.address));
    }
    if (each.reference && range.contains(*each.reference) && *each.reference != range.start) {
      return fail(
          fmt::format("the instruction at {:#x} uses the function's own bytes as data", each.address));
    }
  }
  return instructions;
}

std::optional<std::string_view> Binary::stub_target(std::uint64_t address) {
  // A stub is at most a landing pad, three instructions that load the slot, and the jump.
  for (const std::uint64_t size : {20, 16, 8}) {
    const auto bytes = elf_.read({address, address + size});
    if (!bytes) {
      continue;
    }
    const std::vector<Instruction> instructions = isa_.decode({address, *bytes});
    const auto jump =
        std::ranges::find_if(instructions, [](const auto& each) { return each.flow != Flow::Next; });
    if (jump == instructions.end() || jump->flow != Flow::IndirectJump || !jump->reference ||
        frames().range_at(address) != frames().range_at(jump->address)) {
      return std::nullopt;
    }
    return relocations().import_at(jump->reference.value_or(0));
  }
  return std::nullopt;
}

}  // namespace infertrace
