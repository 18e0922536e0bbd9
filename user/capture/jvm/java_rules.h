// The Java methods to wrap: the catalog's, and those that --probe names. The agent knows a rule by its index.
#pragma once

#include <string>
#include <vector>

#include "symbols/catalog.h"

namespace infertrace {

struct JavaSpec {
  std::string text;
  JavaPattern pattern;
};

struct JavaRule {
  const Runtime* runtime = nullptr;  // null, like `method`, for --probe
  const JavaMethod* method = nullptr;
  JavaSpec spec;
  bool matched = false;
};

using JavaRules = std::vector<JavaRule>;

JavaRules make_java_rules(const Catalog& catalog, const std::vector<JavaSpec>& specs);

// The file that InfertraceRule reads.
std::string format_java_rules(const JavaRules& rules);

}  // namespace infertrace
