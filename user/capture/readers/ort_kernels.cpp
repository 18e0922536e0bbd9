#include "capture/readers/ort_kernels.h"

#include "capture/readers/target_memory.h"

namespace infertrace {
namespace {

constexpr std::size_t kKernelWords = 256;
constexpr std::uint64_t kMaxKernels = 100000;

// A kernel points to its OpKernelInfo, and that to its Node, which starts with its index, name and type.
std::optional<OrtKernel> read_kernel(pid_t pid, std::uint64_t kernel, std::uint64_t index) {
  const std::uint64_t node = read_word(pid, read_word(pid, kernel + kWord) + kWord);
  if (!could_be_pointer(node) || read_word(pid, node) != index) {
    return std::nullopt;
  }
  const auto name = read_std_string(pid, node + kWord);
  const auto type = name ? read_std_string(pid, node + kWord + name->object_bytes) : std::nullopt;
  return type && !type->text.empty() ? std::optional(OrtKernel{index, type->text, name->text}) : std::nullopt;
}

}  // namespace

// The kernels are in a vector, by the index of their nodes.
std::vector<OrtKernel> read_ort_kernels(pid_t pid, std::uint64_t state, std::uint64_t known_index) {
  std::vector<OrtKernel> kernels;
  const std::vector<std::uint64_t> words = read_words(pid, state, kKernelWords);
  for (std::size_t at = 0; at + 1 < words.size() && kernels.empty(); ++at) {
    const std::uint64_t count = (words[at + 1] - words[at]) / kWord;
    if (!could_be_pointer(words[at]) || count <= known_index || count > kMaxKernels ||
        !read_kernel(pid, read_word(pid, words[at] + (known_index * kWord)), known_index)) {
      continue;
    }
    const std::vector<std::uint64_t> pointers = read_words(pid, words[at], count);
    for (std::size_t index = 0; index < pointers.size(); ++index) {
      if (auto kernel = pointers[index] != 0 ? read_kernel(pid, pointers[index], index) : std::nullopt) {
        kernels.push_back(std::move(*kernel));
      }
    }
  }
  return kernels;
}

}  // namespace infertrace
