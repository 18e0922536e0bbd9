#include "symbols/own_string.h"

#include <set>

namespace infertrace {
namespace {

constexpr std::size_t kLongestString = 128;
constexpr std::uint64_t kLargestHelperBytes = 512;
constexpr int kDeepestHelper = 2;

std::optional<AddressRange> helper_at(Binary& binary, std::uint64_t address) {
  const auto range = binary.range_at(address);
  return range && range->size() <= kLargestHelperBytes ? range : std::nullopt;
}

}  // namespace

std::optional<std::string> find_own_string(Binary& binary, AddressRange function, const std::string& prefix) {
  std::set<std::string> found;
  std::set<AddressRange> seen = {function};
  std::vector<AddressRange> next = {function};
  for (int depth = 0; depth <= kDeepestHelper && found.empty(); ++depth) {
    for (const AddressRange range : std::exchange(next, {})) {
      for (const Instruction& each : binary.decode(range).value_or(std::vector<Instruction>())) {
        const auto text =
            each.reference ? binary.elf().read_string(*each.reference, kLongestString) : std::nullopt;
        if (text && text->starts_with(prefix)) {
          found.insert(*text);
        }
        const auto helper = each.target ? helper_at(binary, *each.target) : std::nullopt;
        if (helper && seen.insert(*helper).second) {
          next.push_back(*helper);
        }
      }
    }
  }
  return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
}

}  // namespace infertrace
