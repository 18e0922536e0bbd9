#include "bpf/abi.h"
#include "symbols/catalog_entries.h"

namespace infertrace {
namespace {

Result<> check_length(const TomlReader& reader, std::string_view key, std::string_view type_name) {
  if (type_name.size() >= IT_MAX_TYPE_NAME) {
    return reader.error(key, fmt::format("is longer than {} bytes", IT_MAX_TYPE_NAME - 1));
  }
  return {};
}

Result<PythonClass> parse_class(const toml::node& node) {
  const auto reader = TRY(TomlReader::open(node, {"name", "ignore", "name_from", "path_from"}));
  PythonClass rule{.name = TRY(reader.text("name"))};
  if (rule.bare_name() == rule.name || rule.bare_name().empty()) {
    return reader.error("name", "must be the module that defines the class, a dot, and the class");
  }
  TRY(check_length(reader, "name", rule.bare_name()));
  rule.ignored = TRY(reader.flag("ignore"));
  rule.name_from = TRY(reader.any_texts("name_from"));
  rule.path_from = TRY(reader.any_texts("path_from"));
  return rule;
}

Result<PythonInput> parse_input(const toml::node& node) {
  const auto reader = TRY(TomlReader::open(node, {"type", "symbolic", "not_in_lists", "entry", "shape"}));
  PythonInput input{.type = TRY(reader.text("type"))};
  TRY(check_length(reader, "type", input.type));
  input.symbolic = TRY(reader.flag("symbolic"));
  input.not_in_lists = TRY(reader.flag("not_in_lists"));
  input.reads = TRY(parse_reads(reader, {"rank", "dims"}, {}));
  if (input.symbolic == input.reads.has(Field::Dims)) {
    return reader.error("type", "needs either 'entry.dims' or 'symbolic'");
  }
  return input;
}

}  // namespace

Result<PythonRules> parse_python_rules(const toml::node& node) {
  const auto reader = TRY(TomlReader::open(
      node, {"class", "input", "signs", "inside", "direct_callers", "not_within", "named_within"}));
  PythonRules rules;
  for (const toml::node& each : *TRY(reader.list("class"))) {
    rules.classes.push_back(TRY(parse_class(each)));
  }
  if (reader.has("input")) {
    for (const toml::node& each : *TRY(reader.list("input"))) {
      rules.inputs.push_back(TRY(parse_input(each)));
    }
  }
  rules.signs = TRY(reader.any_texts("signs"));
  rules.inside = TRY(reader.any_texts("inside"));
  for (const std::string& method : rules.inside) {
    TRY(check_length(reader, "inside", method));
  }
  rules.direct_callers = TRY(reader.any_texts("direct_callers"));
  rules.not_within = TRY(reader.any_texts("not_within"));
  rules.named_within = TRY(reader.any_texts("named_within"));
  return rules;
}

}  // namespace infertrace
