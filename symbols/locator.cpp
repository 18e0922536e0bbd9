#include "symbols/locator.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "symbols/probe_spec.h"

namespace infertrace {
namespace {

// One symbol for each address. A cold part has a symbol of its own, but is timed with its function.
std::map<std::uint64_t, const Symbol*> matching_symbols(const ElfFile& elf, const std::string& glob) {
  const std::string_view prefix = std::string_view(glob).substr(0, glob.find_first_of("*?["));
  std::map<std::uint64_t, const Symbol*> found;
  if (prefix == glob) {
    const Symbol* symbol = elf.find_symbol(glob);
    return symbol != nullptr ? std::map{std::pair{symbol->address, symbol}} : found;
  }
  for (const Symbol& symbol : elf.symbols()) {
    if (symbol.name.starts_with(prefix) &&
        ::fnmatch(glob.c_str(), std::string(symbol.name).c_str(), 0) == 0 &&
        symbol.name.find(".cold") == std::string_view::npos) {
      found.emplace(symbol.address, &symbol);
    }
  }
  return found;
}

}  // namespace

Result<Locations> FunctionLocator::locate(const Probe& probe) {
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

Result<Locations> FunctionLocator::find(const SymbolLocator& locator) {
  Locations found;
  std::set<std::uint64_t> starts;
  for (const auto& [address, symbol] : matching_symbols(binary_.elf(), locator.glob)) {
    if (const auto range = binary_.function_of(*symbol)) {
      found.functions.push_back({*range, "symbol", symbol->name});
      starts.insert(address);
    } else {
      found.skipped.push_back({demangle(symbol->name), range.error().message});
    }
  }
  if (starts.empty()) {
    return fail(found.skipped.empty() ? "no symbol " + locator.glob : found.skipped.front().reason);
  }
  if (locator.steps.empty()) {
    return found;
  }
  std::set<std::uint64_t> reached = follow(starts, locator.steps);
  std::erase_if(reached, [&](std::uint64_t address) { return !function_at(address); });
  if (reached.size() != 1) {
    return fail(fmt::format("{} leads to {} functions", locator.glob, reached.size()));
  }
  return Locations{{{*function_at(*reached.begin()), "steps from " + locator.glob}}};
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

Result<Locations> FunctionLocator::find(const StringLocator& locator) {
  std::set<AddressRange> functions = string_users()[locator.strings.front()];
  for (const std::string& text : locator.strings) {
    std::erase_if(functions, [&](AddressRange each) { return !string_users()[text].contains(each); });
  }
  const std::string quoted = fmt::format("\"{}\"", join(locator.strings, "\", \""));
  if (functions.size() != 1) {
    return fail(fmt::format("{} functions use {}", functions.size(), quoted));
  }
  return Locations{{{*functions.begin(), "string " + quoted}}};
}

Result<Locations> FunctionLocator::find(const SlotLocator& locator) {
  const std::uint64_t table = TRY(find_table(runtime_.tables.at(locator.table)));
  const auto function = function_in_slot(table, locator.slot);
  if (!function || !has_functions(table, locator.slot)) {
    return fail(fmt::format("the table {} has no slot {}", locator.table, locator.slot));
  }
  return Locations{{{*function, fmt::format("slot {} of {}", locator.slot, locator.table)}}};
}

Result<std::uint64_t> FunctionLocator::find_table(const FunctionTable& table) {
  const Symbol* root = binary_.elf().find_symbol(table.root);
  if (root == nullptr) {
    return fail("no symbol " + table.root);
  }
  std::set<std::uint64_t> addresses = follow({root->address}, table.steps);
  std::erase_if(addresses, [&](std::uint64_t address) { return !has_functions(address, table.min_slots); });
  if (addresses.size() != 1) {
    return fail(fmt::format("{} leads to {} tables of functions", table.root, addresses.size()));
  }
  return *addresses.begin();
}

std::set<std::uint64_t> FunctionLocator::follow(std::set<std::uint64_t> addresses,
                                                const std::vector<Step>& steps) {
  for (const Step step : steps) {
    for (const std::uint64_t address : std::exchange(addresses, {})) {
      const std::vector<std::uint64_t> next = follow(address, step);
      addresses.insert(next.begin(), next.end());
    }
  }
  return addresses;
}

std::vector<std::uint64_t> FunctionLocator::follow(std::uint64_t address, Step step) {
  if (step == Step::Pointer) {
    const auto pointer = binary_.relocations().pointer_at(address);
    return pointer ? std::vector{*pointer} : std::vector<std::uint64_t>();
  }
  std::vector<std::uint64_t> reached;
  const auto instructions = binary_.decode(binary_.range_at(address).value_or(AddressRange{}));
  for (const Instruction& each : instructions.value_or(std::vector<Instruction>())) {
    if (step == Step::Reference && each.reference) {
      reached.push_back(*each.reference);
    } else if (step == Step::Jump && each.flow != Flow::Next) {
      return each.flow == Flow::Jump ? std::vector{*each.target} : reached;
    }
  }
  return reached;
}

std::optional<AddressRange> FunctionLocator::function_at(std::uint64_t address) {
  const auto range = binary_.range_at(address);
  return range && range->start == address ? range : std::nullopt;
}

std::optional<AddressRange> FunctionLocator::function_in_slot(std::uint64_t table, std::uint32_t slot) {
  const auto pointer = binary_.relocations().pointer_at(table + (slot * sizeof(std::uint64_t)));
  return pointer ? function_at(*pointer) : std::nullopt;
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
