#include "capture/readers/target_memory.h"

#include <climits>

namespace infertrace {

// libstdc++ has two layouts. The new one is a pointer, a length, and room for a short text. The old one is
// a lone pointer, with the length, the capacity and a count of owners in front of the text.
std::optional<StdString> read_std_string(pid_t pid, std::uint64_t address) {
  const std::vector<std::uint64_t> words = read_words(pid, address, 2);
  auto text =
      words.size() == 2 && could_be_pointer(words[0]) ? read_text(pid, words[0], PATH_MAX) : std::nullopt;
  if (!text) {
    return std::nullopt;
  }
  constexpr std::size_t kLongestInline = 15;
  const bool is_inline = words[0] == address + (2 * kWord);
  if (words[1] == text->size() && (is_inline || text->size() > kLongestInline)) {
    return StdString{std::move(*text), 4 * kWord};
  }
  constexpr std::uint32_t kMostOwners = 16;
  const std::vector<std::uint64_t> header = read_words(pid, words[0] - (3 * kWord), 3);
  const bool is_old_layout = header.size() == 3 && header[0] == text->size() && header[1] >= header[0] &&
                             header[1] <= 2 * header[0] + (text->empty() ? 0 : PATH_MAX) &&
                             static_cast<std::uint32_t>(header[2]) < kMostOwners;
  return is_old_layout ? std::optional(StdString{std::move(*text), kWord}) : std::nullopt;
}

}  // namespace infertrace
