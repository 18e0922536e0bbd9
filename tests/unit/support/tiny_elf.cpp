#include "tests/unit/support/tiny_elf.h"

namespace infertrace {

std::uint32_t TinyElf::add_name(const std::string& name) {
  const std::size_t offset = names_.size();
  names_ += name + '\0';
  return offset;
}

AddressRange TinyElf::add_section(const std::string& name, Elf64_Shdr header, std::string_view bytes) {
  constexpr std::size_t kAlignment = 8;
  header.sh_name = add_name(name);
  header.sh_addr = file_.size();
  header.sh_offset = file_.size();
  header.sh_size = bytes.size();
  sections_.push_back(header);
  file_ += bytes;
  file_.resize((file_.size() + kAlignment - 1) / kAlignment * kAlignment);
  return {header.sh_addr, header.sh_addr + header.sh_size};
}

AddressRange TinyElf::add_code(std::string_view bytes) {
  return add_section(".text", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR}, bytes);
}

AddressRange TinyElf::add_data(const std::string& section, std::string_view bytes) {
  return add_section(section, {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC}, bytes);
}

void TinyElf::add_function(const std::string& name, AddressRange range) {
  symbols_ += bytes_of(Elf64_Sym{.st_name = add_name(name),
                                 .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                 .st_shndx = 1,
                                 .st_value = range.start,
                                 .st_size = range.size()});
}

std::string TinyElf::finish() && {
  const auto names_index = static_cast<Elf64_Half>(sections_.size() + 1);
  add_section(".dynsym", {.sh_type = SHT_DYNSYM, .sh_link = names_index, .sh_entsize = sizeof(Elf64_Sym)},
              symbols_);
  add_section("", {.sh_type = SHT_STRTAB}, std::string(names_) + '\0');
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = static_cast<Elf64_Half>(arch_ == Arch::X8664 ? EM_X86_64 : EM_AARCH64),
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_shoff = file_.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = 1,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<Elf64_Half>(sections_.size()),
      .e_shstrndx = names_index};
  const Elf64_Phdr segment{
      .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = file_.size(), .p_memsz = file_.size()};
  file_.replace(0, sizeof header, bytes_of(header));
  file_.replace(sizeof header, sizeof segment, bytes_of(segment));
  for (const Elf64_Shdr& section : sections_) {
    file_ += bytes_of(section);
  }
  return std::move(file_);
}

}  // namespace infertrace
