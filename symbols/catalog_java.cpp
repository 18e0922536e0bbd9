#include "symbols/catalog_entries.h"

namespace infertrace {
namespace {

const Choices<JavaRole> kJavaRoles = {
    {"inference", JavaRole::Inference}, {"engine", JavaRole::Engine}, {"load", JavaRole::Load}};

Result<> parse_captures(const toml::node& node, const std::string& moment, JavaMethod& method) {
  const auto reader =
      TRY(moment == "entry" ? TomlReader::open(node, {"handle", "name", "path", "items", "keep"})
                            : TomlReader::open(node, {"name", "path"}));
  for (const auto& [key, value] : reader.table()) {
    const std::string expression = TRY(reader.text(key.str()));
    if (!is_java_expression(expression) || (moment == "entry" && expression.starts_with("ret"))) {
      return reader.error(key.str(),
                          "must be this, argN or (under 'exit') ret, then any .field or .method()");
    }
    method.captures[fmt::format("{}.{}", moment, key.str())] = expression;
  }
  return {};
}

}  // namespace

Result<JavaMethod> parse_java_method(const toml::node& node) {
  const auto reader = TRY(TomlReader::open(node, {"method", "role", "entry", "exit"}));
  const auto pattern = parse_java_pattern(TRY(reader.text("method")));
  if (!pattern) {
    return reader.error("method", "is wrong: " + pattern.error().message);
  }
  JavaMethod method{.pattern = *pattern};
  method.role = TRY(reader.choice("role", kJavaRoles));
  for (const char* moment : {"entry", "exit"}) {
    if (reader.has(moment)) {
      TRY(parse_captures(*reader.table().get(moment), moment, method));
    }
  }
  return method;
}

}  // namespace infertrace
