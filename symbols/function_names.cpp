#include "symbols/function_names.h"

#include <algorithm>

#include "symbols/probe_spec.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxOpenFiles = 128;

}  // namespace

const FunctionNames::Index& FunctionNames::index_of(const MappedFile& file) {
  if (const auto known = indices_.find(file.id); known != indices_.end()) {
    return known->second;
  }
  if (indices_.size() >= kMaxOpenFiles) {
    indices_.clear();
  }
  Index& index = indices_[file.id];
  if (auto binary = Binary::open(file)) {
    index.binary = std::move(*binary);
    for (const Symbol& symbol : index.binary->elf().symbols()) {
      if (symbol.kind == SymbolKind::Function && symbol.size > 0) {
        index.functions.push_back(&symbol);
      }
    }
    std::ranges::sort(index.functions, {}, &Symbol::address);
  }
  return index;
}

std::optional<std::string> FunctionNames::name_at(const MappedFile& file, std::uint64_t offset) {
  const Index& index = index_of(file);
  const auto address = index.binary ? index.binary->elf().address_of(offset) : std::nullopt;
  if (!address) {
    return std::nullopt;
  }
  const auto after = std::ranges::upper_bound(index.functions, *address, {}, &Symbol::address);
  const Symbol* symbol = after == index.functions.begin() ? nullptr : *std::prev(after);
  if (symbol == nullptr || *address - symbol->address >= symbol->size) {
    return std::nullopt;
  }
  return demangle(symbol->name);
}

}  // namespace infertrace
