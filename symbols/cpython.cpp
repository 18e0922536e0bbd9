#include "symbols/cpython.h"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>
#include <set>

namespace infertrace {
namespace {

constexpr unsigned kOldestMinor = 11;
constexpr unsigned kNewestMinor = 14;
constexpr std::uint64_t kPointerBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kCallOffset = 128;  // of tp_call in a type object

Result<unsigned> minor_version(const ElfFile& elf) {
  const Symbol* symbol = elf.find_symbol("Py_Version");
  if (symbol == nullptr) {
    return fail(fmt::format("it is older than CPython 3.{}", kOldestMinor));
  }
  const std::vector<std::uint8_t> version = TRY(elf.read({symbol->address, symbol->address + 4}));
  const unsigned minor = version[2];
  if (version[3] != 3 || minor < kOldestMinor || minor > kNewestMinor) {
    return fail(fmt::format("it is CPython {}.{}, and only 3.{} to 3.{} can be read", version[3], minor,
                            kOldestMinor, kNewestMinor));
  }
  if (elf.find_symbol("_Py_DecRefShared") != nullptr) {
    return fail("it is a free-threaded build");
  }
  return minor;
}

// A row of the table `slotdefs` is a name, an offset into the type object, and a function.
std::optional<AddressRange> function_in_row(Binary& binary, std::uint64_t row) {
  const auto name = binary.relocations().pointer_at(row);
  if (!name || binary.elf().read_string(*name, std::strlen("__call__")) != "__call__") {
    return std::nullopt;
  }
  const auto function = binary.relocations().pointer_at(row + (2 * kPointerBytes));
  const auto range = binary.range_at(function.value_or(0));
  return range && range->start == function ? range : std::nullopt;
}

}  // namespace

bool is_cpython(const ElfFile& elf) {
  const Symbol* symbol = elf.find_symbol("PyObject_Call");
  return symbol != nullptr && symbol->kind == SymbolKind::Function;
}

Result<CallSlot> find_call_slot(Binary& binary) {
  const unsigned minor = TRY(minor_version(binary.elf()));
  std::set<AddressRange> functions;
  for (const Section& section : binary.elf().sections()) {
    if (section.type != SHT_PROGBITS || (section.flags & SHF_WRITE) == 0) {
      continue;
    }
    const auto bytes = binary.elf().read(section.range).value_or(std::vector<std::uint8_t>());
    for (std::size_t at = kPointerBytes; at + kPointerBytes <= bytes.size(); at += kPointerBytes) {
      if (std::memcmp(&bytes[at], &kCallOffset, kPointerBytes) != 0) {
        continue;
      }
      if (const auto function = function_in_row(binary, section.range.start + at - kPointerBytes)) {
        functions.insert(*function);
      }
    }
  }
  if (functions.size() != 1) {
    return fail(fmt::format("its table of slots gives {} functions for __call__", functions.size()));
  }
  return CallSlot{*functions.begin(), minor};
}

// It is the one function whose address PyMethod_New takes.
Result<AddressRange> find_method_call(Binary& binary) {
  const Symbol* maker = binary.elf().find_symbol("PyMethod_New");
  if (maker == nullptr) {
    return fail("no symbol PyMethod_New");
  }
  std::set<AddressRange> functions;
  for (const Instruction& each : TRY(binary.decode(TRY(binary.function_of(*maker))))) {
    const std::uint64_t address = each.reference.value_or(each.constant.value_or(0));
    if (const auto range = binary.range_at(address); range && range->start == address) {
      functions.insert(*range);
    }
  }
  if (functions.size() != 1) {
    return fail(fmt::format("PyMethod_New leads to {} functions", functions.size()));
  }
  return *functions.begin();
}

}  // namespace infertrace
