// Finds a runtime's functions in one file. Except for a glob, a locator that fits several functions fails
// rather than guess.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "symbols/binary.h"
#include "symbols/catalog.h"
#include "symbols/plan.h"
#include "symbols/string_users.h"

namespace infertrace {

struct Located {
  AddressRange function;
  std::string found_by;
  std::string_view symbol;  // if it was found by one of its own
};

struct Locations {
  std::vector<Located> functions;
  std::vector<SkippedFunction> skipped;  // what a glob matches but cannot be probed
};

class FunctionLocator {
 public:
  FunctionLocator(Binary& binary, const Runtime& runtime) : binary_(binary), runtime_(runtime) {}

  // Tries the probe's locators in order. The error tells why each one failed.
  Result<Locations> locate(const Probe& probe);

 private:
  Result<Locations> find(const SymbolLocator& locator);
  Result<Locations> find(const StringLocator& locator);
  Result<Locations> find(const SlotLocator& locator);

  Result<std::uint64_t> find_table(const FunctionTable& table);
  std::set<std::uint64_t> follow(std::set<std::uint64_t> addresses, const std::vector<Step>& steps);
  std::vector<std::uint64_t> follow(std::uint64_t address, Step step);
  std::optional<AddressRange> function_at(std::uint64_t address);
  std::optional<AddressRange> function_in_slot(std::uint64_t table, std::uint32_t slot);
  bool has_functions(std::uint64_t table, std::uint32_t count);
  StringUsers& string_users();

  Binary& binary_;
  const Runtime& runtime_;
  std::optional<StringUsers> string_users_;
};

}  // namespace infertrace
