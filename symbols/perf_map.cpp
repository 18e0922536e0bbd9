#include "symbols/perf_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxNameBytes = 512;
// An entry takes ten times the memory of the shortest line.
constexpr std::ptrdiff_t kMaxLines = 4'000'000;

std::optional<std::uint64_t> take_number(std::string_view& line) {
  std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  word.remove_prefix(word.starts_with("0x") ? 2 : 0);
  return parse_integer<std::uint64_t>(word, 16);
}

}  // namespace

Result<PerfMap> PerfMap::parse(std::string_view text) {
  if (std::ranges::count(text, '\n') > kMaxLines) {
    return fail(fmt::format("its perf map has more than {} lines", kMaxLines),
                "have the runtime list only functions");
  }
  PerfMap map;
  for (std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    const auto start = take_number(line);
    const auto size = take_number(line);
    if (start && size && *start + *size > *start && !line.empty()) {
      map.add(*start, {*start + *size, std::string(line.substr(0, kMaxNameBytes))});
    }
  }
  return map;
}

void PerfMap::add(std::uint64_t start, Entry entry) {
  auto first = entries_.lower_bound(start);
  if (first != entries_.begin() && std::prev(first)->second.end > start) {
    --first;
  }
  entries_.erase(first, entries_.lower_bound(entry.end));
  entries_.emplace(start, std::move(entry));
}

const std::string* PerfMap::name_at(std::uint64_t address) const {
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin() || std::prev(after)->second.end <= address) {
    return nullptr;
  }
  return &std::prev(after)->second.name;
}

}  // namespace infertrace
