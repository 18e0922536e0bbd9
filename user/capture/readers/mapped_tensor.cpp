#include "capture/readers/name_readers.h"
#include "capture/readers/target_memory.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

constexpr std::size_t kWordsToTensor = 32;
constexpr std::uint64_t kMaxTensors = 1U << 20;
constexpr std::uint64_t kSearchedTensors = 64;
// Of struct TfLiteTensor.
constexpr std::uint64_t kTensorBytes = 112;
constexpr std::uint64_t kMappedNameOffset = 56;

}  // namespace

// The object holds a TfLiteContext: the count of tensors, a function, and the tensors.
std::optional<std::string> read_mapped_tensor(pid_t pid, std::uint64_t object) {
  const std::vector<std::uint64_t> words = read_words(pid, object, kWordsToTensor);
  const std::vector<Mapping> mappings = read_maps(pid).value_or(std::vector<Mapping>());
  const auto mapping_at = [&](std::uint64_t address) {
    return std::ranges::find_if(mappings, [&](const Mapping& each) { return each.range.contains(address); });
  };
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    const auto function = mapping_at(words[at + 1]);
    if (words[at] == 0 || words[at] > kMaxTensors || function == mappings.end() || !function->executable) {
      continue;
    }
    // A model from a buffer has its names on the heap, as a renamed input has. A nameless tensor gets a
    // literal.
    for (std::uint64_t tensor = 0; tensor < std::min(words[at], kSearchedTensors); ++tensor) {
      const auto file =
          mapping_at(read_word(pid, words[at + 2] + (tensor * kTensorBytes) + kMappedNameOffset));
      if (file != mappings.end() && file->path.starts_with('/') && file->path != function->path &&
          !file->path.starts_with("/dev/zero") && identify_file(mapping_open_path(pid, *file))) {
        return file->path;
      }
    }
    break;
  }
  return std::nullopt;
}

}  // namespace infertrace
