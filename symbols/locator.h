// Finds a runtime's functions in one file. A locator that fits several functions fails rather than guess.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "symbols/binary.h"
#include "symbols/catalog.h"
#include "symbols/string_users.h"

namespace infertrace {

struct Located {
  AddressRange function;
  std::string found_by;
};

class FunctionLocator {
 public:
  FunctionLocator(Binary& binary, const Runtime& runtime) : binary_(binary), runtime_(runtime) {}

  // Tries the probe's locators in order. The error tells why each one failed.
  Result<Located> locate(const Probe& probe);

 private:
  Result<Located> find(const SymbolLocator& locator);
  Result<Located> find(const StringLocator& locator);
  Result<Located> find(const SlotLocator& locator);

  Result<std::uint64_t> find_table(const FunctionTable& table);
  std::vector<std::uint64_t> follow(std::uint64_t address, TableStep step);
  std::optional<AddressRange> function_in_slot(std::uint64_t table, std::uint32_t slot);
  bool has_functions(std::uint64_t table, std::uint32_t count);
  StringUsers& string_users();

  Binary& binary_;
  const Runtime& runtime_;
  std::optional<StringUsers> string_users_;
};

}  // namespace infertrace
