#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "base/files.h"
#include "capture/readers/name_readers.h"
#include "capture/readers/target_memory.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

// A model's tensors come after its hyperparameters, which take several kilobytes.
constexpr std::size_t kSearchedWords = 8192;
// Within struct ggml_tensor.
constexpr std::uint64_t kDataOffset = 248;
constexpr std::uint64_t kNameOffset = 256;
constexpr std::size_t kNameLength = 64;

std::optional<std::uint64_t> tensor_data(pid_t pid, std::uint64_t tensor) {
  const auto name =
      could_be_pointer(tensor) ? read_text(pid, tensor + kNameOffset, kNameLength) : std::nullopt;
  if (!name || !name->ends_with(".weight")) {
    return std::nullopt;
  }
  const std::vector<std::uint64_t> data = read_words(pid, tensor + kDataOffset, 1);
  return data.empty() ? std::nullopt : std::optional(data[0]);
}

std::optional<FileId> identify_in_target(pid_t pid, const std::string& path) {
  const std::string cwd = read_link(fmt::format("/proc/{}/cwd", pid)).value_or("");
  const std::string absolute = path.starts_with('/') ? path : cwd + "/" + path;
  const Fd file = open_in_root(pid, absolute, O_PATH);
  return file ? identify_file(file.self_path()) : std::nullopt;
}

std::set<std::string> gguf_arguments(pid_t pid) {
  std::set<std::string> paths;
  for (const std::string& argument : read_command_line(pid)) {
    if (argument.ends_with(".gguf")) {
      paths.insert(argument.starts_with('-') ? argument.substr(argument.find('=') + 1) : argument);
    }
  }
  return paths;
}

// A mapping shows a path with its links resolved, which in a download cache is a hash. The name that the
// program was given is the one that a traced load would show.
std::string name_as_given(pid_t pid, const Mapping& mapping) {
  const std::optional<FileId> mapped = identify_file(mapping_open_path(pid, mapping));
  for (const std::string& path : gguf_arguments(pid)) {
    if (mapped && identify_in_target(pid, path) == mapped) {
      return path;
    }
  }
  return mapping.path;
}

}  // namespace

std::optional<std::string> read_ggml_mapping(pid_t pid, std::uint64_t object) {
  for (const std::uint64_t word : read_words(pid, object, kSearchedWords)) {
    const std::optional<std::uint64_t> data = tensor_data(pid, word);
    if (!data) {
      continue;
    }
    // Only the first counts: further on, the search may have run into another model.
    for (const Mapping& mapping : read_maps(pid).value_or(std::vector<Mapping>())) {
      if (mapping.range.contains(*data) && !mapping.path.starts_with("/dev/zero") &&
          identify_file(mapping_open_path(pid, mapping))) {
        return name_as_given(pid, mapping);
      }
    }
    break;
  }
  return std::nullopt;
}

std::optional<std::string> read_gguf_argument(pid_t pid) {
  const std::set<std::string> paths = gguf_arguments(pid);
  return paths.size() == 1 ? std::optional(*paths.begin()) : std::nullopt;
}

}  // namespace infertrace
