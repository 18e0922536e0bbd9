#include <fmt/core.h>
#include <sys/stat.h>

#include "capture/readers/name_readers.h"
#include "capture/readers/target_memory.h"

namespace infertrace {
namespace {

constexpr std::size_t kSearchedWords = 128;

bool looks_like_path(pid_t pid, const std::string& text) {
  struct stat status{};
  return text.find_first_of("./") != std::string::npos ||
         (!text.empty() && ::lstat(fmt::format("/proc/{}/cwd/{}", pid, text).c_str(), &status) == 0);
}

}  // namespace

std::optional<std::string> read_first_string(pid_t pid, std::uint64_t object) {
  const std::vector<std::uint64_t> words = read_words(pid, object, kSearchedWords);
  for (std::size_t index = 0; index < words.size(); ++index) {
    // An empty string ends the search too: later members hold other paths, which would be wrong names.
    if (const auto found = could_be_pointer(words[index]) ? read_std_string(pid, object + (index * kWord)) : std::nullopt) {
      return looks_like_path(pid, found->text) ? std::optional(found->text) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
