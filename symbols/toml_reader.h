// Typed access to a TOML table, with errors that name the file and line.
#pragma once

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace infertrace {

template <typename Enum>
using Choices = std::vector<std::pair<std::string, Enum>>;

inline tl::unexpected<Error> catalog_error(const toml::source_region& where, std::string_view problem) {
  return fail(fmt::format("{}:{}: {}", where.path ? *where.path : "", where.begin.line, problem),
              "correct the catalog file; docs/catalog.md describes the format", ErrorKind::Usage);
}

template <typename Enum>
Result<Enum> choose(const Choices<Enum>& choices, std::string_view word, const toml::source_region& where) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (name == word) {
      return value;
    }
    names.push_back(name);
  }
  return catalog_error(where, fmt::format("'{}' is not one of: {}", word, join(names, ", ")));
}

class TomlReader {
 public:
  // `keys` lists what the table may hold; empty allows any.
  static Result<TomlReader> open(const toml::node& node, const std::vector<std::string>& keys = {}) {
    const toml::table* table = node.as_table();
    if (table == nullptr) {
      return catalog_error(node.source(), "expected a table");
    }
    for (const auto& [key, value] : *table) {
      if (!keys.empty() && std::ranges::find(keys, key.str()) == keys.end()) {
        return catalog_error(
            key.source(), fmt::format("unknown key '{}'; expected one of: {}", key.str(), join(keys, ", ")));
      }
    }
    return TomlReader(*table);
  }

  const toml::table& table() const { return *table_; }
  bool has(std::string_view key) const { return table_->contains(key); }

  tl::unexpected<Error> error(std::string_view key, std::string_view problem) const {
    return catalog_error(where(key), fmt::format("'{}' {}", key, problem));
  }

  Result<const toml::node*> node(std::string_view key) const {
    if (!has(key)) {
      return error(key, "is missing");
    }
    return table_->get(key);
  }

  Result<std::string> text(std::string_view key) const {
    auto value = TRY(node(key))->value_exact<std::string>().value_or("");
    if (value.empty()) {
      return error(key, "must be a string that is not empty");
    }
    return value;
  }

  // False if it is absent.
  Result<bool> flag(std::string_view key) const {
    const auto value = has(key) ? table_->get(key)->value_exact<bool>() : false;
    if (!value) {
      return error(key, "must be true or false");
    }
    return *value;
  }

  Result<std::uint32_t> number(std::string_view key, std::uint32_t largest) const {
    const std::int64_t value = TRY(node(key))->value_exact<std::int64_t>().value_or(-1);
    if (value < 0 || value > largest) {
      return error(key, fmt::format("must be a whole number from 0 to {}", largest));
    }
    return static_cast<std::uint32_t>(value);
  }

  Result<const toml::array*> list(std::string_view key) const {
    const toml::array* array = TRY(node(key))->as_array();
    if (array == nullptr || array->empty()) {
      return error(key, "must be a list that is not empty");
    }
    return array;
  }

  Result<std::vector<std::string>> texts(std::string_view key) const {
    std::vector<std::string> values;
    for (const toml::node& item : *TRY(list(key))) {
      values.push_back(item.value_exact<std::string>().value_or(""));
      if (values.back().empty()) {
        return error(key, "must hold only strings that are not empty");
      }
    }
    return values;
  }

  // Takes one string, a list of them, or nothing.
  Result<std::vector<std::string>> any_texts(std::string_view key) const {
    if (!has(key)) {
      return std::vector<std::string>();
    }
    return table_->get(key)->is_array() ? TRY(texts(key)) : std::vector{TRY(text(key))};
  }

  template <typename Enum>
  Result<Enum> choice(std::string_view key, const Choices<Enum>& choices) const {
    return choose(choices, TRY(text(key)), where(key));
  }

  template <typename Enum>
  Result<std::vector<Enum>> choice_list(std::string_view key, const Choices<Enum>& choices) const {
    std::vector<Enum> values;
    for (const std::string& word : TRY(texts(key))) {
      values.push_back(TRY(choose(choices, word, where(key))));
    }
    return values;
  }

 private:
  explicit TomlReader(const toml::table& table) : table_(&table) {}

  const toml::source_region& where(std::string_view key) const {
    return has(key) ? table_->get(key)->source() : table_->source();
  }

  const toml::table* table_;
};

}  // namespace infertrace
