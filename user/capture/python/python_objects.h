// Reads objects in a running CPython 3.11 to 3.14, without its lock. An object may be freed or changed at any
// moment, so each is checked for its type, and what does not hold gives nothing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infertrace {

class PythonObjects {
 public:
  using Object = std::uint64_t;  // 0 for none

  PythonObjects(pid_t pid, unsigned minor_version) : pid_(pid), minor_(minor_version) {}

  Object type_of(Object object) const;
  std::optional<std::string> type_name(Object type) const;
  std::optional<std::string> module_of(Object type) const;
  // The type and all that it derives from, in the order of method resolution.
  std::vector<Object> bases(Object type) const;

  std::optional<std::string> text(Object object) const;
  std::optional<std::string> qualified_name(Object code) const;
  // Follows a path such as "functions.0.name" through attributes, keys and indices. Properties are not run.
  Object follow(Object object, std::string_view path) const;

 private:
  std::uint64_t word(std::uint64_t address) const;
  bool has_flag(Object type, unsigned bit) const;
  std::uint64_t tuple_items(Object tuple) const;
  Object member(Object object, std::string_view name) const;
  Object attribute(Object object, std::string_view name) const;
  Object dict_item(Object dict, std::string_view key) const;
  Object look_up(std::uint64_t keys, std::uint64_t values, std::string_view key) const;

  pid_t pid_;
  unsigned minor_;
};

}  // namespace infertrace
