// CLASS.METHOD, where each part is a glob or a /regex/. The JVM agent does the matching.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace infertrace {

// Both are in the syntax of java.util.regex, and must match a whole name.
struct JavaPattern {
  std::string classes;
  std::string methods;
};

Result<JavaPattern> parse_java_pattern(std::string_view text);

// Whether `text` is "this", "ret" or "argN", followed by any number of ".field" and ".method()".
bool is_java_expression(std::string_view text);

}  // namespace infertrace
