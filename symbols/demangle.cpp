#include "symbols/demangle.h"

#include <array>
#include <optional>
#include <stdexcept>

// The demangler behind __cxa_demangle, from libsupc++. It hands over its text in pieces and allocates
// nothing, so it can be left at any of them.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __gcclibcxx_demangle_callback(const char* mangled,
                                             void (*take)(const char*, std::size_t, void*), void* context);

namespace infertrace {
namespace {

// The demangler recurses, and takes stack in proportion to its input.
constexpr std::size_t kMaxMangledBytes = 1024;
constexpr std::size_t kMaxDemangledBytes = 64U << 10;

void append_piece(const char* piece, std::size_t size, void* text) {
  if (static_cast<std::string*>(text)->append(piece, size).size() > kMaxDemangledBytes) {
    throw std::length_error("demangled name");
  }
}

std::optional<std::string> demangle_within_bounds(const std::string& name) {
  try {
    std::string text;
    return __gcclibcxx_demangle_callback(name.c_str(), append_piece, &text) == 0 ? std::optional(text)
                                                                                 : std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

// Each reference to an earlier part, such as S_ or S1A_, can at most double a name.
bool may_grow_far(std::string_view name) {
  constexpr int kHarmlessReferences = 16;
  int references = 0;
  for (std::size_t at = name.find('S'); at != std::string_view::npos; at = name.find('S', at + 1)) {
    const std::size_t end = name.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    references += end != std::string_view::npos && name[end] == '_' ? 1 : 0;
  }
  return references > kHarmlessReferences;
}

// The demangler searches the whole operand of a pack expansion before it prints any, so no bound on its text
// would stop that. This replaces expansions and empty packs with codes that parse alike, and print at once.
std::string without_packs(std::string name) {
  struct StandIn {
    std::string_view code;
    std::string_view other;
  };
  constexpr std::array kStandIns = {StandIn{"Dp", "rV"}, StandIn{"sp", "ng"}, StandIn{"sZ", "ng"},
                                    StandIn{"JE", "Dn"}};
  for (const auto& [code, other] : kStandIns) {
    for (std::size_t at = 0; (at = name.find(code, at)) != std::string::npos;) {
      name.replace(at, code.size(), other);
    }
  }
  return name;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  if (!symbol.starts_with("_Z") || symbol.size() > kMaxMangledBytes) {
    return name;
  }
  if (const std::string trial = may_grow_far(name) ? without_packs(name) : name;
      trial != name && !demangle_within_bounds(trial)) {
    return name;
  }
  return demangle_within_bounds(name).value_or(name);
}

}  // namespace infertrace
