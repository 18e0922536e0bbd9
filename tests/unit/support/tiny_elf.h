// Builds a library around given bytes. One segment maps the whole file, so an address is also an offset.
#pragma once

#include <elf.h>

#include <string>
#include <string_view>
#include <vector>

#include "symbols/isa.h"

namespace infertrace {

class TinyElf {
 public:
  static constexpr std::uint64_t kFirstSection = 0x100;

  explicit TinyElf(Arch arch) : arch_(arch) {}

  // Each returns where the bytes are.
  AddressRange add_code(std::string_view bytes);
  AddressRange add_data(const std::string& section, std::string_view bytes);
  void add_function(const std::string& name, AddressRange range);
  // One more header, whatever it describes.
  void add_header(const Elf64_Shdr& header) { sections_.push_back(header); }

  // The tables of symbols and of names are the last two sections.
  std::string finish() &&;

 private:
  AddressRange add_section(const std::string& name, Elf64_Shdr header, std::string_view bytes);
  std::uint32_t add_name(const std::string& name);

  Arch arch_;
  std::string file_ = std::string(kFirstSection, '\0');
  std::string names_ = std::string(1, '\0');
  std::string symbols_ = std::string(sizeof(Elf64_Sym), '\0');
  std::vector<Elf64_Shdr> sections_ = {{}};
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace infertrace
