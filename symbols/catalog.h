// What infertrace knows about each runtime, as read from TOML. docs/catalog.md describes the format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"
#include "symbols/expression.h"
#include "symbols/java_pattern.h"
#include "symbols/name_pattern.h"

namespace infertrace {

enum class Step : std::uint8_t { Reference, Pointer, Jump };

// Each function that the glob matches or, with steps, the one function that those lead to.
struct SymbolLocator {
  std::string glob;
  std::vector<Step> steps;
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

// A table of function pointers, reached from a symbol.
struct FunctionTable {
  std::string root;
  std::vector<Step> steps;
  std::uint32_t min_slots = 1;
};

enum class Role : std::uint8_t {
  Inference,
  Complete,
  Load,
  Link,
  Part,
  Release,
  Caller,
  Operator,
  Label,
  Worker,
  GpuCall,
  GpuLaunch
};
enum class Stage : std::uint8_t { Whole, First, Last };
enum class Success : std::uint8_t { Always, Zero, Nonzero, ZeroOrOne };
enum class Field : std::uint8_t {
  Handle,
  Owner,
  Items,
  Path,
  Keep,
  Result,
  Name,
  Node,
  Token,
  Rank,
  Dims,
  Inputs,
  InputsEnd
};
enum class Shape : std::uint8_t { Array, TensorShape, TensorImpl };
enum class NameReader : std::uint8_t { FirstString, GgmlMapping, GgufArgument, MappedTensor };
enum class OperatorReader : std::uint8_t { None, Label, OrtKernels };

struct Capture {
  bool at_exit = false;
  std::map<Arch, Expression> by_arch;
};

struct Reads {
  std::map<Field, Capture> captures;
  Shape shape = Shape::Array;
  bool keeps_zero = false;  // Field::Keep was given as `skip`

  bool has(Field field) const { return captures.contains(field); }
  bool any_at_exit() const {
    return std::ranges::any_of(captures, [](const auto& each) { return each.second.at_exit; });
  }
};

struct Probe {
  std::string name;
  Role role = Role::Inference;
  Stage stage = Stage::Whole;
  Success success = Success::Always;
  bool optional = false;
  bool outermost = false;
  bool async = false;
  bool on_workers = false;
  std::vector<std::string> libraries;  // empty: every library of the runtime
  std::vector<Locator> locators;
  Reads reads;
  std::optional<NamePattern> name_pattern;
  std::string name_string;
  OperatorReader reader = OperatorReader::None;

  bool serves_operators() const {
    return role == Role::Operator || role == Role::Label || role == Role::Worker;
  }
  bool serves_gpu() const { return role == Role::GpuCall || role == Role::GpuLaunch; }
  bool needs_exits() const {
    return role != Role::Release && role != Role::Complete && role != Role::Label && role != Role::Worker;
  }
};

// Paths such as "_modules._orig_mod" lead from an object through attributes, keys and indices.
struct PythonClass {
  std::string name;  // with its module
  bool ignored = false;
  std::vector<std::string> name_from;
  std::vector<std::string> path_from;

  std::string_view bare_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }
};

struct PythonInput {
  std::string type;
  bool symbolic = false;
  bool not_in_lists = false;
  Reads reads;
};

// The last four hold the qualified names of functions that may be among a call's callers.
struct PythonRules {
  std::vector<PythonClass> classes;
  std::vector<PythonInput> inputs;
  std::vector<std::string> signs;  // symbols
  std::vector<std::string> inside;
  std::vector<std::string> direct_callers;
  std::vector<std::string> not_within;
  std::vector<std::string> named_within;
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
  PythonRules python;

  // It is a GPU's driver, and runs no models.
  bool serves_gpu() const { return !probes.empty() && std::ranges::all_of(probes, &Probe::serves_gpu); }
};

using Catalog = std::vector<Runtime>;

std::string_view role_name(Role role);

// `origin` names the text in errors, which also give the line.
Result<Runtime> parse_runtime(std::string_view text, const std::string& origin);

// The built-in runtimes, then those of the system folder, then those in `paths` (files or folders). A later
// one replaces one of its name.
Result<Catalog> load_catalog(const std::vector<std::string>& paths);

}  // namespace infertrace
