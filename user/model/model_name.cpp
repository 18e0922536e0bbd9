#include "model/model_name.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace infertrace {
namespace {

bool is_version(std::string_view name) {
  if (name.starts_with('v')) {
    name.remove_prefix(1);
  }
  return !name.empty() && name.find_first_not_of("0123456789.") == std::string_view::npos;
}

// As in Hugging Face's cache: models--OWNER--NAME/snapshots/COMMIT/onnx/model.onnx.
bool is_hash(std::string_view name) {
  constexpr std::size_t kShortestHash = 32;
  return name.size() >= kShortestHash && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_generic(std::string_view component) {
  constexpr std::array<std::string_view, 6> kWords = {"model",     "onnx",  "latest",
                                                      "snapshots", "blobs", "weights"};
  // What exporters call every model's variants.
  constexpr std::array<std::string_view, 6> kPrefixes = {"model_quantized", "model_fp16", "model_int8",
                                                         "model_uint8",     "model_q4",   "ggml-model"};
  const std::string_view stem = component.substr(0, component.find('.'));
  return is_version(component) || is_version(stem) || is_hash(stem) ||
         std::ranges::find(kWords, stem) != kWords.end() ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return stem.starts_with(prefix); });
}

}  // namespace

std::string model_name(std::string_view path) {
  constexpr std::size_t kMostComponents = 5;
  const std::vector<std::string_view> components = split(path, '/');
  if (components.empty()) {
    return std::string(path);
  }
  std::size_t first = components.size() - 1;
  while (first > 0 && components.size() - first < kMostComponents && is_generic(components[first])) {
    --first;
  }
  return join({components.begin() + static_cast<std::ptrdiff_t>(first), components.end()}, "/");
}

}  // namespace infertrace
