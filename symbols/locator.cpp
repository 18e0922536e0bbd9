#include "symbols/locator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace infertrace {

Result<Located> FunctionLocator::locate(const Probe& probe) {
  std::vector<std::string> failures;
  for (const Locator& locator : probe.locators) {
    auto found = std::visit([this](const auto& each) { return find(each); }, locator);
    if (found) {
      return found;
    }
    failures.push_back(found.error().message);
  }
  return fail(join(failures, "; "));
}

Result<Located> FunctionLocator::find(const SymbolLocator& locator) {
  const Symbol* symbol = binary_.elf().find_symbol(locator.name);
  if (symbol == nullptr) {
    return fail("no symbol " + locator.name);
  }
  return Located{TRY(binary_.function_of(*symbol)), "symbol"};
}

StringUsers& FunctionLocator::string_users() {
  if (string_users_) {
    return *string_users_;
  }
  std::set<std::string> strings;
  for (const Probe& probe : runtime_.probes) {
    for (const Locator& locator : probe.locators) {
      if (const auto* by_string = std::get_if<StringLocator>(&locator)) {
        strings.insert(by_string->strings.begin(), by_string->strings.end());
      }
    }
  }
  return string_users_.emplace(find_string_users(binary_, strings));
}

Result<Located> FunctionLocator::find(const StringLocator& locator) {
  std::set<AddressRange> functions = string_users()[locator.strings.front()];
  for (const std::string& text : locator.strings) {
    std::erase_if(functions, [&](AddressRange each) { return !string_users()[text].contains(each); });
  }
  const std::string quoted = fmt::format("\"{}\"", join(locator.strings, "\", \""));
  if (functions.size() != 1) {
    return fail(fmt::format("{} functions use {}", functions.size(), quoted));
  }
  return Located{*functions.begin(), "string " + quoted};
}

Result<Located> FunctionLocator::find(const SlotLocator& locator) {
  const std::uint64_t table = TRY(find_table(runtime_.tables.at(locator.table)));
  const auto function = function_in_slot(table, locator.slot);
  if (!function || !has_functions(table, locator.slot)) {
    return fail(fmt::format("the table {} has no slot {}", locator.table, locator.slot));
  }
  return Located{*function, fmt::format("slot {} of {}", locator.slot, locator.table)};
}

Result<std::uint64_t> FunctionLocator::find_table(const FunctionTable& table) {
  const Symbol* root = binary_.elf().find_symbol(table.root);
  if (root == nullptr) {
    return fail("no symbol " + table.root);
  }
  std::set<std::uint64_t> addresses = {root->address};
  for (const TableStep step : table.steps) {
    std::set<std::uint64_t> reached;
    for (const std::uint64_t address : addresses) {
      const std::vector<std::uint64_t> next = follow(address, step);
      reached.insert(next.begin(), next.end());
    }
    addresses = std::move(reached);
  }
  std::erase_if(addresses, [&](std::uint64_t address) { return !has_functions(address, table.min_slots); });
  if (addresses.size() != 1) {
    return fail(fmt::format("{} leads to {} tables of functions", table.root, addresses.size()));
  }
  return *addresses.begin();
}

std::vector<std::uint64_t> FunctionLocator::follow(std::uint64_t address, TableStep step) {
  std::vector<std::uint64_t> reached;
  if (step == TableStep::Pointer) {
    if (const auto pointer = binary_.relocations().pointer_at(address)) {
      reached.push_back(*pointer);
    }
  } else if (const auto instructions = binary_.decode(binary_.range_at(address).value_or(AddressRange{}))) {
    for (const Instruction& instruction : *instructions) {
      if (instruction.reference) {
        reached.push_back(*instruction.reference);
      }
    }
  }
  return reached;
}

std::optional<AddressRange> FunctionLocator::function_in_slot(std::uint64_t table, std::uint32_t slot) {
  const auto pointer = binary_.relocations().pointer_at(table + (slot * sizeof(std::uint64_t)));
  const auto range = pointer ? binary_.range_at(*pointer) : std::nullopt;
  return range && range->start == pointer ? range : std::nullopt;
}

bool FunctionLocator::has_functions(std::uint64_t table, std::uint32_t count) {
  for (std::uint32_t slot = 0; slot < count; ++slot) {
    if (!function_in_slot(table, slot)) {
      return false;
    }
  }
  return true;
}

}  // namespace infertrace
