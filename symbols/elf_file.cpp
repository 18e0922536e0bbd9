#include "symbols/elf_file.h"

#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace infertrace {
namespace {

tl::unexpected<Error> damaged(const std::string& name, std::uint64_t file_size) {
  return fail(fmt::format("{} is truncated or damaged: its headers describe more than its {} bytes hold",
                          name, file_size),
              "install or copy the file again");
}

// libelf would inflate a compressed table to any size, and search an unended one again for each name.
bool is_plain_string_table(const Fd& file, const GElf_Shdr& header) {
  char last = 0;
  return (header.sh_flags & SHF_COMPRESSED) == 0 &&
         (header.sh_size == 0 ||
          (::pread(file.get(), &last, 1, static_cast<off_t>(header.sh_offset + header.sh_size - 1)) == 1 &&
           last == 0));
}

bool fits(std::uint64_t offset, std::uint64_t size, std::uint64_t file_size) {
  return offset <= file_size && size <= file_size - offset;
}

std::optional<SymbolKind> kind_of(const Elf64_Sym& symbol) {
  switch (ELF64_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
      return SymbolKind::Function;
    case STT_GNU_IFUNC:
      return SymbolKind::Ifunc;
    case STT_OBJECT:
      return SymbolKind::Object;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::uint32_t digest_of(std::string_view name) {
  constexpr std::size_t kSampled = 16;
  return std::hash<std::string_view>()(name.substr(name.size() / 2, kSampled)) + name.size();
}

void ElfFile::Closer::operator()(Elf* elf) const {
  elf_end(elf);
}

Result<ElfFile> ElfFile::open(Fd file, const std::string& name) {
  TRY(check_elf_header(file, name));
  elf_version(EV_CURRENT);
  ElfFile out;
  out.file_ = std::move(file);
  out.elf_.reset(elf_begin(out.file_.get(), ELF_C_READ, nullptr));
  GElf_Ehdr header{};
  struct stat status{};
  ::fstat(out.file_.get(), &status);
  const auto file_size = static_cast<std::uint64_t>(status.st_size);
  ElfTotals totals(name);
  // The class is asked for again, since the file may have been rewritten.
  if (gelf_getehdr(out.handle(), &header) == nullptr || gelf_getclass(out.handle()) != ELFCLASS64 ||
      !out.load_segments(file_size) || !TRY(out.load_sections(file_size, totals))) {
    return damaged(name, file_size);
  }
  out.arch_ = header.e_machine == EM_X86_64 ? Arch::X8664 : Arch::Arm64;
  return out;
}

bool ElfFile::load_segments(std::uint64_t file_size) {
  std::size_t count = 0;
  if (elf_getphdrnum(handle(), &count) != 0) {
    return false;
  }
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Phdr header{};
    if (gelf_getphdr(handle(), static_cast<int>(index), &header) == nullptr) {
      return false;
    }
    if (header.p_type != PT_LOAD) {
      continue;
    }
    if (!fits(header.p_offset, header.p_filesz, file_size)) {
      return false;
    }
    segments_.push_back(
        {{header.p_vaddr, header.p_vaddr + header.p_filesz}, header.p_offset, (header.p_flags & PF_X) != 0});
  }
  return true;
}

Result<bool> ElfFile::load_sections(std::uint64_t file_size, ElfTotals& totals) {
  constexpr std::size_t kMaxSectionName = 256;
  std::uint64_t unclaimed_bytes = file_size;
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) {
    return false;
  }
  for (Elf_Scn* scn = elf_nextscn(handle(), nullptr); scn != nullptr; scn = elf_nextscn(handle(), scn)) {
    GElf_Shdr header{};
    if (gelf_getshdr(scn, &header) == nullptr) {
      return false;
    }
    if (header.sh_type == SHT_NOBITS) {
      continue;
    }
    if (!fits(header.sh_offset, header.sh_size, file_size) || header.sh_size > unclaimed_bytes ||
        (header.sh_type == SHT_STRTAB && !is_plain_string_table(file_, header))) {
      return false;
    }
    unclaimed_bytes -= header.sh_size;
    TRY(totals.add_section(header));
    sections_.push_back({elf_ndxscn(scn),
                         {},
                         {header.sh_addr, header.sh_addr + header.sh_size},
                         header.sh_type,
                         header.sh_link,
                         header.sh_flags});
  }
  // Names and symbols come second, because they read tables whose sizes had to be checked first.
  for (Section& section : sections_) {
    const char* name =
        elf_strptr(handle(), names, elf64_getshdr(elf_getscn(handle(), section.index))->sh_name);
    section.name = name != nullptr ? std::string_view(name, ::strnlen(name, kMaxSectionName)) : "";
    if ((section.type == SHT_DYNSYM || section.type == SHT_SYMTAB) && !TRY(load_symbols(section, totals))) {
      return false;
    }
  }
  return !sections_.empty();
}

Result<bool> ElfFile::load_symbols(const Section& table, ElfTotals& totals) {
  const Elf_Data* data = elf_getdata(elf_getscn(handle(), table.index), nullptr);
  if (data == nullptr) {
    return false;
  }
  for (const Elf64_Sym& raw :
       std::span(static_cast<const Elf64_Sym*>(data->d_buf), data->d_size / sizeof(Elf64_Sym))) {
    const std::optional<SymbolKind> kind = kind_of(raw);
    if (!kind || raw.st_shndx == SHN_UNDEF) {
      continue;
    }
    if (const char* text = elf_strptr(handle(), table.linked_index, raw.st_name)) {
      const std::string_view name(text, ::strchrnul(text, '@'));
      TRY(totals.add_name(name.size()));
      symbols_.push_back({name, raw.st_value, raw.st_size, *kind, table.type == SHT_DYNSYM, digest_of(name)});
    }
  }
  return true;
}

const Symbol* ElfFile::find_symbol(std::string_view name) const {
  const std::uint32_t digest = digest_of(name);
  const auto found =
      std::ranges::find_if(symbols_, [&](const Symbol& each) { return each.is_named(name, digest); });
  return found == symbols_.end() ? nullptr : &*found;
}

const ElfFile::Segment* ElfFile::segment_of(AddressRange range) const {
  const auto found = std::ranges::find_if(segments_, [&](const Segment& segment) {
    return segment.range.contains(range.start) && range.start <= range.end && range.end <= segment.range.end;
  });
  return found == segments_.end() ? nullptr : &*found;
}

Result<std::vector<std::uint8_t>> ElfFile::read(AddressRange range) const {
  const Segment* segment = segment_of(range);
  if (segment == nullptr || range.size() > kMaxTableBytes) {
    return fail(fmt::format("address {:#x} is outside the file", range.start));
  }
  std::vector<std::uint8_t> bytes(range.size());
  const auto offset = static_cast<off_t>(segment->offset + range.start - segment->range.start);
  if (::pread(file_.get(), bytes.data(), bytes.size(), offset) != static_cast<ssize_t>(bytes.size())) {
    return fail("the file shrank while it was being read");
  }
  return bytes;
}

std::optional<std::string> ElfFile::read_string(std::uint64_t address, std::size_t max_length) const {
  const Segment* segment = segment_of({address, address});
  if (segment == nullptr) {
    return std::nullopt;
  }
  const auto bytes = read({address, std::min(segment->range.end, address + max_length + 1)})
                         .value_or(std::vector<std::uint8_t>());
  const auto end = std::ranges::find(bytes, 0);
  return end != bytes.end() ? std::optional(std::string(bytes.begin(), end)) : std::nullopt;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  const Segment* segment = segment_of({address, address});
  return segment != nullptr ? std::optional(segment->offset + address - segment->range.start) : std::nullopt;
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.range.size()) {
      return segment.range.start + offset - segment.offset;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ElfFile::code_offset(AddressRange range) const {
  const Segment* segment = segment_of(range);
  if (segment == nullptr || !segment->executable) {
    return std::nullopt;
  }
  return offset_of(range.start);
}

}  // namespace infertrace
