#include "symbols/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "symbols/dwarf_reader.h"

namespace infertrace {
namespace {

constexpr std::uint8_t kFormatBits = 0x0f;
// A CIE's instructions are run again for each of its entries.
constexpr std::size_t kMaxCommonBytes = 256;

// Zero for the variable-length formats, which no linker uses for addresses.
std::size_t encoded_size(std::uint8_t encoding) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
      return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return 8;
    default:
      return 0;
  }
}

std::uint64_t read_encoded(const std::uint8_t* bytes, std::uint8_t encoding) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes, encoded_size(encoding));
  return (encoding & kFormatBits) == DW_EH_PE_sdata4 ? static_cast<std::int32_t>(value) : value;
}

// How the entries that belong to `cie` encode their addresses.
std::uint8_t address_encoding(const Dwarf_CIE& cie) {
  const std::span data(cie.augmentation_data, cie.augmentation_data_size);
  std::size_t at = 0;
  for (const char letter : std::string_view(cie.augmentation)) {
    if (at >= data.size()) {
      break;
    }
    if (letter == 'R') {
      return data[at];
    }
    if (letter == 'P') {
      at += 1 + encoded_size(data[at]);
    } else if (letter == 'L') {
      at += 1;
    }
  }
  return DW_EH_PE_absptr;
}

}  // namespace

FrameTable::FrameTable(const ElfFile& elf, EmptyFrame empty) : empty_(empty) {
  constexpr std::uint64_t kMaxBytes = 1ULL << 29;
  const auto section = std::ranges::find(elf.sections(), ".eh_frame", &Section::name);
  if (section != elf.sections().end() && section->range.size() <= kMaxBytes) {
    load(elf, *section);
    std::ranges::sort(entries_, {}, &Entry::range);
  }
}

void FrameTable::load(const ElfFile& elf, const Section& section) {
  Elf_Data* data = elf_rawdata(elf_getscn(elf.handle(), section.index), nullptr);
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(elf.handle(), nullptr));
  Dwarf_CFI_Entry entry{};
  Dwarf_Off next = 0;
  for (Dwarf_Off at = 0; data != nullptr && dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      const Dwarf_CIE& cie = entry.cie;
      const std::span instructions(cie.initial_instructions, cie.initial_instructions_end);
      if (instructions.size() <= kMaxCommonBytes) {
        commons_[at] = {{instructions, cie.code_alignment_factor, cie.data_alignment_factor},
                        address_encoding(cie),
                        cie.augmentation[0] == 'z'};
      }
      continue;
    }
    const auto common = commons_.find(entry.fde.CIE_pointer);
    const std::size_t size = common == commons_.end() ? 0 : encoded_size(common->second.encoding);
    if (size == 0 || entry.fde.end - entry.fde.start < static_cast<std::ptrdiff_t>(2 * size)) {
      continue;
    }
    const std::uint8_t encoding = common->second.encoding;
    std::uint64_t start = read_encoded(entry.fde.start, encoding);
    if ((encoding & ~kFormatBits) == DW_EH_PE_pcrel) {
      start += section.range.start + (entry.fde.start - static_cast<const std::uint8_t*>(data->d_buf));
    }
    const std::uint64_t end = start + read_encoded(entry.fde.start + size, encoding);
    if (end > start) {
      entries_.push_back({{start, end}, &common->second, {entry.fde.start + (2 * size), entry.fde.end}});
    }
  }
}

const FrameTable::Entry* FrameTable::entry_at(std::uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(entries_, address, {}, [](const Entry& each) { return each.range.start; });
  return after != entries_.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after)
                                                                                : nullptr;
}

std::optional<AddressRange> FrameTable::range_at(std::uint64_t address) const {
  const Entry* entry = entry_at(address);
  return entry != nullptr ? std::optional(entry->range) : std::nullopt;
}

bool FrameTable::stack_in_use(std::uint64_t address) const {
  const Entry* entry = entry_at(address);
  if (entry == nullptr) {
    return false;
  }
  const auto [known, is_new] = stack_changes_.try_emplace(entry);
  std::vector<std::uint64_t>& changes = known->second;
  if (is_new) {
    DwarfReader reader(entry->rest);
    reader.take(entry->common->has_extras ? reader.unsigned_leb() : 0);
    changes = find_stack_changes(entry->common->frame, reader.rest(), empty_);
  }
  return (std::ranges::upper_bound(changes, address - entry->range.start) - changes.begin()) % 2 == 1;
}

}  // namespace infertrace
