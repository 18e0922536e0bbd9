// What infertrace knows about each runtime, as read from TOML. docs/catalog.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"
#include "symbols/expression.h"
#include "symbols/java_pattern.h"

namespace infertrace {

struct SymbolLocator {
  std::string name;
};

// The one function that refers to all of these strings.
struct StringLocator {
  std::vector<std::string> strings;
};

struct SlotLocator {
  std::string table;
  std::uint32_t slot = 0;
};

using Locator = std::variant<SymbolLocator, StringLocator, SlotLocator>;

enum class TableStep : std::uint8_t { Reference, Pointer };

// A table of function pointers, reached from a symbol.
struct FunctionTable {
  std::string root;
  std::vector<TableStep> steps;
  std::uint32_t min_slots = 1;
};

enum class Role : std::uint8_t { Inference, Load, Link, Release, Path, Caller };
enum class Stage : std::uint8_t { Whole, First, Last };
enum class Success : std::uint8_t { Always, Zero, Nonzero, ZeroOrOne };
enum class Field : std::uint8_t { Handle, Owner, Items, Rank, Dims, Path, Inputs, Keep, Result };
enum class NameReader : std::uint8_t { FirstString, GgmlMapping, GgufArgument };

struct Capture {
  bool at_exit = false;
  std::map<Arch, Expression> by_arch;
};

struct Probe {
  std::string name;
  Role role = Role::Inference;
  Stage stage = Stage::Whole;
  Success success = Success::Always;
  bool optional = false;
  bool packed_shape = false;
  std::vector<std::string> libraries;  // empty: every library of the runtime
  std::vector<Locator> locators;
  std::map<Field, Capture> captures;
};

enum class JavaRole : std::uint8_t { Inference, Engine, Load };

struct JavaMethod {
  JavaPattern pattern;
  JavaRole role = JavaRole::Inference;
  std::map<std::string, std::string> captures;  // such as "entry.items" to "arg0.size()"
};

struct Runtime {
  std::string name;
  std::string placeholder;  // the stem of the name of a model that has none
  std::vector<std::string> tested_versions;
  std::vector<NameReader> name_readers;
  std::map<std::string, std::vector<std::string>> libraries;  // each recognised by any one of its symbols
  std::map<std::string, FunctionTable> tables;
  std::vector<Probe> probes;
  std::vector<JavaMethod> java_methods;
};

using Catalog = std::vector<Runtime>;

std::string_view role_name(Role role);

// `origin` names the text in errors, which also give the line.
Result<Runtime> parse_runtime(std::string_view text, const std::string& origin);

// The built-in runtimes, then those in `paths` (files or folders). A later one replaces one of its name.
Result<Catalog> load_catalog(const std::vector<std::string>& paths);

}  // namespace infertrace
