#include "symbols/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>
#include <unordered_map>

namespace infertrace {
namespace {

constexpr std::uint8_t kFormatBits = 0x0f;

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

std::vector<AddressRange> read_ranges(const ElfFile& elf, const Section& section) {
  Elf_Data* data = elf_rawdata(elf_getscn(elf.handle(), section.index), nullptr);
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(elf.handle(), nullptr));
  std::vector<AddressRange> ranges;
  std::unordered_map<Dwarf_Off, std::uint8_t> encodings;
  Dwarf_CFI_Entry entry{};
  Dwarf_Off next = 0;
  for (Dwarf_Off at = 0; data != nullptr && dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = address_encoding(entry.cie);
      continue;
    }
    const auto encoding = encodings.find(entry.fde.CIE_pointer);
    const std::size_t size = encoding == encodings.end() ? 0 : encoded_size(encoding->second);
    if (size == 0 || entry.fde.end - entry.fde.start < static_cast<std::ptrdiff_t>(2 * size)) {
      continue;
    }
    std::uint64_t start = read_encoded(entry.fde.start, encoding->second);
    if ((encoding->second & ~kFormatBits) == DW_EH_PE_pcrel) {
      start += section.range.start + (entry.fde.start - static_cast<const std::uint8_t*>(data->d_buf));
    }
    const std::uint64_t end = start + read_encoded(entry.fde.start + size, encoding->second);
    if (end > start) {
      ranges.push_back({start, end});
    }
  }
  std::ranges::sort(ranges);
  return ranges;
}

}  // namespace

void FrameTable::Closer::operator()(Dwarf_CFI_s* cfi) const {
  dwarf_cfi_end(cfi);
}

FrameTable::FrameTable(const ElfFile& elf, EmptyFrame empty) : empty_(empty) {
  constexpr std::uint64_t kMaxBytes = 1ULL << 29;
  const auto section = std::ranges::find(elf.sections(), ".eh_frame", &Section::name);
  if (section != elf.sections().end() && section->range.size() <= kMaxBytes) {
    ranges_ = read_ranges(elf, *section);
    cfi_.reset(dwarf_getcfi_elf(elf.handle()));
  }
}

std::optional<AddressRange> FrameTable::range_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &AddressRange::start);
  if (after == ranges_.begin() || !std::prev(after)->contains(address)) {
    return std::nullopt;
  }
  return *std::prev(after);
}

bool FrameTable::stack_in_use(std::uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(cfi_.get(), address, &frame) != 0) {
    return false;
  }
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, &std::free);
  Dwarf_Op* rule = nullptr;
  std::size_t length = 0;
  if (dwarf_frame_cfa(frame, &rule, &length) != 0 || length == 0) {
    return false;
  }
  return length != 1 || rule->atom != DW_OP_bregx || rule->number != empty_.dwarf_register ||
         static_cast<std::int64_t>(rule->number2) != empty_.offset;
}

}  // namespace infertrace
