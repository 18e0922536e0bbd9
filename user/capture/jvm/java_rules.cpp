#include "capture/jvm/java_rules.h"

#include <fmt/core.h>

namespace infertrace {

JavaRules make_java_rules(const Catalog& catalog, const std::vector<JavaSpec>& specs) {
  JavaRules rules;
  for (const Runtime& runtime : catalog) {
    for (const JavaMethod& method : runtime.java_methods) {
      rules.push_back({&runtime, &method, {"", method.pattern}});
    }
  }
  for (const JavaSpec& spec : specs) {
    rules.push_back({.spec = spec});
  }
  return rules;
}

std::string format_java_rules(const JavaRules& rules) {
  std::string text;
  for (const JavaRule& rule : rules) {
    text += fmt::format("{}\t{}\t{}", rule.method != nullptr ? "span" : "timed", rule.spec.pattern.classes,
                        rule.spec.pattern.methods);
    if (rule.method != nullptr) {
      for (const auto& [name, expression] : rule.method->captures) {
        text += fmt::format("\t{}={}", name, expression);
      }
    }
    text += '\n';
  }
  return text;
}

}  // namespace infertrace
