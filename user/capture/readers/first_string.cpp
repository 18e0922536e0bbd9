#include <fmt/core.h>
#include <sys/stat.h>

#include "capture/readers/name_readers.h"
#include "capture/readers/target_memory.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

constexpr std::size_t kWordsToString = 128;

bool looks_like_path(pid_t pid, const std::string& text) {
  struct stat status{};
  return text.find_first_of("./") != std::string::npos ||
         (!text.empty() && ::lstat(fmt::format("/proc/{}/cwd/{}", pid, text).c_str(), &status) == 0);
}

// The old layout's empty string is a pointer past three zeros, which many other members look like. The real
// one is a static object of a library, at the end of its mapping or in the anonymous one that follows.
bool is_lookalike(pid_t pid, const StdString& found, std::uint64_t pointer) {
  if (!found.text.empty() || found.object_bytes != kWord) {
    return false;
  }
  constexpr std::uint64_t kLargestBss = 1U << 20;
  return std::ranges::none_of(read_maps(pid).value_or(std::vector<Mapping>()), [&](const Mapping& each) {
    return each.path.find(".so") != std::string::npos &&
           pointer - each.range.start < each.range.size() + kLargestBss;
  });
}

}  // namespace

std::optional<std::string> read_first_string(pid_t pid, std::uint64_t object) {
  const std::vector<std::uint64_t> words = read_words(pid, object, kWordsToString);
  for (std::size_t index = 0; index < words.size(); ++index) {
    const auto found =
        could_be_pointer(words[index]) ? read_std_string(pid, object + (index * kWord)) : std::nullopt;
    // An empty string ends the search too: later members hold other paths, which would be wrong names.
    if (found && !is_lookalike(pid, *found, words[index])) {
      return looks_like_path(pid, found->text) ? std::optional(found->text) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
