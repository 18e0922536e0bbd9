#include "symbols/relocations.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace infertrace {

Relocations::Relocations(const ElfFile& elf) : elf_(elf) {
  for (const Section& section : elf.sections()) {
    if (section.type == SHT_RELA && (section.flags & SHF_ALLOC) != 0) {
      load(section);
    }
  }
  std::ranges::stable_sort(entries_, {}, &Entry::slot);
}

void Relocations::load(const Section& table) {
  // Any number of entries can share one name.
  constexpr std::size_t kMaxImportBytes = 4096;
  const Elf_Data* data = elf_getdata(elf_getscn(elf_.handle(), table.index), nullptr);
  const auto symbols = std::ranges::find(elf_.sections(), table.linked_index, &Section::index);
  if (data == nullptr || symbols == elf_.sections().end() || symbols->type != SHT_DYNSYM) {
    return;
  }
  Elf_Data* symbol_data = elf_getdata(elf_getscn(elf_.handle(), symbols->index), nullptr);
  for (const Elf64_Rela& raw :
       std::span(static_cast<const Elf64_Rela*>(data->d_buf), data->d_size / sizeof(Elf64_Rela))) {
    // The two architectures number their relocations in ranges that don't overlap.
    const auto type = ELF64_R_TYPE(raw.r_info);
    if (type == R_X86_64_NONE) {
      continue;
    }
    Entry& entry = entries_.emplace_back();
    entry.slot = raw.r_offset;
    GElf_Sym symbol{};
    if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE) {
      entry.value = raw.r_addend;
    } else if (gelf_getsym(symbol_data, static_cast<int>(ELF64_R_SYM(raw.r_info)), &symbol) != nullptr) {
      if (symbol.st_shndx != SHN_UNDEF) {
        entry.value = symbol.st_value + raw.r_addend;
      }
      const char* name = elf_strptr(elf_.handle(), symbols->linked_index, symbol.st_name);
      if (name != nullptr && ::strnlen(name, kMaxImportBytes + 1) <= kMaxImportBytes &&
          (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
           type == R_AARCH64_GLOB_DAT)) {
        entry.import = name;
      }
    }
  }
}

const Relocations::Entry* Relocations::find(std::uint64_t slot) const {
  const auto found = std::ranges::lower_bound(entries_, slot, {}, &Entry::slot);
  return found != entries_.end() && found->slot == slot ? &*found : nullptr;
}

std::optional<std::uint64_t> Relocations::pointer_at(std::uint64_t slot) const {
  if (const Entry* entry = find(slot)) {
    return entry->value;
  }
  // Packed relocations and executables at a fixed address keep the pointer in the slot itself.
  std::uint64_t value = 0;
  const auto bytes = elf_.read({slot, slot + sizeof value});
  if (!bytes) {
    return std::nullopt;
  }
  std::memcpy(&value, bytes->data(), sizeof value);
  return value;
}

std::optional<std::string_view> Relocations::import_at(std::uint64_t slot) const {
  const Entry* entry = find(slot);
  return entry != nullptr ? entry->import : std::nullopt;
}

}  // namespace infertrace
