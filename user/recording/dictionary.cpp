#include "recording/dictionary.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxBytes = 512U << 20;
constexpr std::size_t kEntryBytes = 128;

template <typename Table, typename Key, typename Value>
const Value& intern(Table& table, Key key, Value value, std::size_t text_bytes, std::size_t& total_bytes) {
  value.id = static_cast<std::uint32_t>(table.size() + 1);
  const auto [entry, is_new] = table.try_emplace(std::move(key), std::move(value));
  total_bytes += is_new ? kEntryBytes + (2 * text_bytes) : 0;
  return entry->second;
}

}  // namespace

const NameDefined& Dictionary::name(std::string text) {
  const std::size_t size = text.size();
  std::string key = text;
  return intern(names_, std::move(key), NameDefined{0, std::move(text)}, size, bytes_);
}

const StackDefined& Dictionary::stack(StackDefined stack) {
  std::size_t size = 0;
  for (const std::string& frame : stack.frames) {
    size += sizeof(std::string) + frame.size();
  }
  std::pair key(stack.frames, stack.complete);
  return intern(stacks_, std::move(key), std::move(stack), size, bytes_);
}

// A placeholder or a relative path means nothing in another run.
const ModelDefined& Dictionary::model(std::uint64_t run, ModelDefined model) {
  const bool is_relative = model.path && !model.path->starts_with('/') && model.source != ModelSource::Object;
  const bool is_own = model.source == ModelSource::Placeholder || is_relative;
  ModelKey key{model.runtime, model.name, model.path, is_own ? run : 0, is_own ? model.id : 0};
  const std::size_t size = model.runtime.size() + model.name.size() + model.path.value_or("").size();
  return intern(models_, std::move(key), std::move(model), size, bytes_);
}

bool Dictionary::is_full() const {
  return bytes_ > kMaxBytes;
}

}  // namespace infertrace
