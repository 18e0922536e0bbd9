#include <fmt/core.h>
#include <sys/stat.h>

#include <climits>

#include "capture/readers/name_readers.h"
#include "capture/readers/target_memory.h"

namespace infertrace {
namespace {

constexpr std::size_t kSearchedWords = 64;
constexpr std::uint64_t kWord = sizeof(std::uint64_t);

struct Member {
  std::uint64_t address = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;
};

// libstdc++ has two layouts. The new one is a pointer, a length, and room for a short text. The old one is
// a lone pointer, with the length, the capacity and a count of owners in front of the text.
std::optional<std::string> as_string(pid_t pid, const Member& member) {
  auto text = could_be_pointer(member.first) ? read_text(pid, member.first, PATH_MAX) : std::nullopt;
  if (!text) {
    return std::nullopt;
  }
  constexpr std::size_t kLongestInline = 15;
  const bool is_inline = member.first == member.address + (2 * kWord);
  if (member.second == text->size() && (is_inline || text->size() > kLongestInline)) {
    return text;
  }
  constexpr std::uint32_t kMostOwners = 16;
  const std::vector<std::uint64_t> header = read_words(pid, member.first - (3 * kWord), 3);
  const bool is_old_layout = header.size() == 3 && header[0] == text->size() && header[1] >= header[0] &&
                             header[1] <= 2 * header[0] + (text->empty() ? 0 : PATH_MAX) &&
                             static_cast<std::uint32_t>(header[2]) < kMostOwners;
  return is_old_layout ? std::move(text) : std::nullopt;
}

bool looks_like_path(pid_t pid, const std::string& text) {
  struct stat status{};
  return text.find_first_of("./") != std::string::npos ||
         (!text.empty() && ::lstat(fmt::format("/proc/{}/cwd/{}", pid, text).c_str(), &status) == 0);
}

}  // namespace

std::optional<std::string> read_first_string(pid_t pid, std::uint64_t object) {
  const std::vector<std::uint64_t> words = read_words(pid, object, kSearchedWords);
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    // An empty string ends the search too: later members hold other paths, which would be wrong names.
    if (auto text = as_string(pid, {object + (index * kWord), words[index], words[index + 1]})) {
      return looks_like_path(pid, *text) ? text : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
