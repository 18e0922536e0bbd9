#include "symbols/elf_limits.h"

#include <fmt/core.h>

#include <cstring>

namespace infertrace {
namespace {

constexpr std::size_t kMaxSections = 10000;
constexpr std::size_t kMaxSegments = 256;
// These are searched for strings and for the code that uses them.
constexpr std::uint64_t kMaxLoadedBytes = 8ULL << 30;

tl::unexpected<Error> too_much(const std::string& name, std::uint64_t limit, std::string_view what) {
  return fail(fmt::format("{} has more than {} {}", name, limit, what),
              "if it is not damaged, use a smaller or stripped build");
}

Result<> add_bytes(std::uint64_t& total, std::uint64_t bytes, std::uint64_t limit, const std::string& name,
                   std::string_view what) {
  total += bytes;
  return total <= limit ? Result<>() : too_much(name, limit >> 30, fmt::format("GB of {}", what));
}

}  // namespace

Result<> check_elf_header(const Fd& file, const std::string& name) {
  Elf64_Ehdr header{};
  if (::pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return fail(fmt::format("{} is not an ELF file, or is truncated", name),
                "name an executable or a shared library");
  }
  const bool known_machine = header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64;
  if (!known_machine || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      (header.e_type != ET_DYN && header.e_type != ET_EXEC)) {
    return fail(fmt::format("{} is not a 64-bit x86-64 or arm64 executable or library", name),
                "infertrace can probe only those");
  }
  if (header.e_shoff == 0) {
    return fail(fmt::format("{} has no section headers", name), "use a build that keeps them, as strip does");
  }
  // A count of 0 says that the real one is too large for its field.
  if (header.e_shnum == 0 || header.e_shnum > kMaxSections) {
    return too_much(name, kMaxSections, "sections");
  }
  return header.e_phnum > kMaxSegments ? too_much(name, kMaxSegments, "segments") : Result<>();
}

Result<> ElfTotals::add_section(const Elf64_Shdr& header) {
  if (header.sh_type != SHT_PROGBITS) {
    return add_bytes(table_bytes_, header.sh_size, kMaxTableBytes, name_, "tables");
  }
  const bool is_loaded = (header.sh_flags & (SHF_ALLOC | SHF_WRITE)) != 0;
  return add_bytes(loaded_bytes_, is_loaded ? header.sh_size : 0, kMaxLoadedBytes, name_, "code and data");
}

Result<> ElfTotals::add_name(std::size_t bytes) {
  return add_bytes(name_bytes_, bytes, kMaxTableBytes, name_, "symbol names");
}

}  // namespace infertrace
