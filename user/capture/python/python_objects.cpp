#include "capture/python/python_objects.h"

#include <climits>
#include <cstring>

#include "base/text.h"
#include "capture/readers/target_memory.h"

namespace infertrace {
namespace {

constexpr std::uint64_t kType = 8;
constexpr std::uint64_t kSize = 16;
constexpr std::uint64_t kTypeName = 24;
constexpr std::uint64_t kTypeBasicSize = 32;
constexpr std::uint64_t kTypeFlags = 168;
constexpr std::uint64_t kTypeDict = 264;
constexpr std::uint64_t kTypeDictOffset = 288;
constexpr std::uint64_t kTypeBases = 344;
constexpr std::uint64_t kCodeQualifiedName = 128;

enum TypeFlag : std::uint8_t {
  InlineValues = 2,
  ManagedDict = 4,
  IsList = 25,
  IsTuple = 26,
  IsText = 28,
  IsDict = 29,
  IsType = 31
};

constexpr std::size_t kLongestName = 256;
constexpr std::uint64_t kMaxBases = 64;
constexpr std::uint64_t kMaxEntries = 1024;

}  // namespace

std::uint64_t PythonObjects::word(std::uint64_t address) const {
  return read_word(pid_, address);
}

bool PythonObjects::has_flag(Object type, unsigned bit) const {
  return ((word(type + kTypeFlags) >> bit) & 1) != 0;
}

PythonObjects::Object PythonObjects::type_of(Object object) const {
  return object != 0 ? word(object + kType) : 0;
}

std::optional<std::string> PythonObjects::type_name(Object type) const {
  return has_flag(type_of(type), IsType) ? read_text(pid_, word(type + kTypeName), kLongestName)
                                         : std::nullopt;
}

std::optional<std::string> PythonObjects::module_of(Object type) const {
  return text(dict_item(word(type + kTypeDict), "__module__"));
}

std::uint64_t PythonObjects::tuple_items(Object tuple) const {
  return tuple + (minor_ >= 14 ? 32 : 24);
}

std::vector<PythonObjects::Object> PythonObjects::bases(Object type) const {
  const Object tuple = word(type + kTypeBases);
  return read_words(pid_, tuple_items(tuple), std::min(word(tuple + kSize), kMaxBases));
}

// A string holds its characters in one, two or four bytes each.
std::optional<std::string> PythonObjects::text(Object object) const {
  const std::vector<std::uint64_t> header = read_words(pid_, object, 5);
  constexpr std::uint64_t kCompact = 1U << 5;
  constexpr std::uint64_t kAscii = 1U << 6;
  if (header.size() != 5 || !has_flag(header[1], IsText) || header[2] > PATH_MAX ||
      (header[4] & kCompact) == 0) {
    return std::nullopt;
  }
  const std::size_t width = (header[4] >> 2) & 7;
  const bool is_ascii = (header[4] & kAscii) != 0;
  const std::uint64_t data = object + (minor_ == 11 ? (is_ascii ? 48 : 72) : (is_ascii ? 40 : 56));
  std::vector<std::byte> bytes(header[2] * width);
  if (width == 0 || width > sizeof(char32_t) || read_memory(pid_, data, bytes) != bytes.size()) {
    return std::nullopt;
  }
  std::string utf8;
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    char32_t letter = 0;
    std::memcpy(&letter, &bytes[at], width);
    append_utf8(letter, utf8);
  }
  return utf8;
}

std::optional<std::string> PythonObjects::qualified_name(Object code) const {
  return type_name(type_of(code)) == "code" ? text(word(code + kCodeQualifiedName)) : std::nullopt;
}

PythonObjects::Object PythonObjects::follow(Object object, std::string_view path) const {
  for (const std::string_view name : split(path, '.')) {
    object = object != 0 ? member(object, name) : 0;
  }
  return object;
}

PythonObjects::Object PythonObjects::member(Object object, std::string_view name) const {
  const Object type = type_of(object);
  const auto index = parse_integer<std::uint64_t>(name);
  if (index && (has_flag(type, IsList) || has_flag(type, IsTuple))) {
    const std::uint64_t items = has_flag(type, IsList) ? word(object + 24) : tuple_items(object);
    return *index < word(object + kSize) ? word(items + (*index * kWord)) : 0;
  }
  return has_flag(type, IsDict) ? dict_item(object, name) : attribute(object, name);
}

// An instance has a dictionary or, until it needs one, just an array of values whose keys its type keeps.
PythonObjects::Object PythonObjects::attribute(Object object, std::string_view name) const {
  const Object type = type_of(object);
  if (!has_flag(type, ManagedDict)) {
    const auto offset = static_cast<std::int64_t>(word(type + kTypeDictOffset));
    return offset > 0 ? dict_item(word(object + offset), name) : 0;
  }
  const std::uint64_t dict = word(object - 24);
  const std::uint64_t keys = word(type + (minor_ == 11 ? 872 : 880));
  if (minor_ == 12 && (dict & 1) != 0) {
    return look_up(keys, dict + 1, name);
  }
  if (dict != 0) {
    return dict_item(dict, name);
  }
  if (minor_ == 11) {
    return look_up(keys, word(object - 32), name);
  }
  return has_flag(type, InlineValues) ? look_up(keys, object + word(type + kTypeBasicSize), name) : 0;
}

PythonObjects::Object PythonObjects::dict_item(Object dict, std::string_view key) const {
  return has_flag(type_of(dict), IsDict) ? look_up(word(dict + 32), word(dict + 40), key) : 0;
}

// An entry ends with its key and its value, unless the values have an array of their own.
PythonObjects::Object PythonObjects::look_up(std::uint64_t keys, std::uint64_t values,
                                             std::string_view key) const {
  const std::vector<std::uint64_t> header = read_words(pid_, keys, 4);
  if (header.size() != 4) {
    return 0;
  }
  const std::uint64_t index_bytes = 1ULL << ((header[1] >> 8) & 63);
  const std::size_t entry_words = ((header[1] >> 16) & 0xff) != 0 ? 2 : 3;
  const std::vector<std::uint64_t> entries =
      read_words(pid_, keys + 32 + index_bytes, std::min(header[3], kMaxEntries) * entry_words);
  for (std::size_t index = 0; index < entries.size() / entry_words; ++index) {
    const std::size_t end = (index + 1) * entry_words;
    if (word(entries[end - 2] + kSize) == key.size() && text(entries[end - 2]) == key) {
      return values != 0 ? word(values + (minor_ >= 13 ? kWord : 0) + (index * kWord)) : entries[end - 1];
    }
  }
  return 0;
}

}  // namespace infertrace
