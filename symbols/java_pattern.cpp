#include "symbols/java_pattern.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace infertrace {
namespace {

bool is_regex(std::string_view part) {
  return part.size() > 2 && part.starts_with('/') && part.ends_with('/');
}

std::string to_regex(std::string_view part) {
  if (is_regex(part)) {
    return std::string(part.substr(1, part.size() - 2));
  }
  std::string regex;
  for (const char letter : part) {
    if (letter == '*' || letter == '?') {
      regex += letter == '*' ? ".*" : ".";
    } else {
      regex += std::string_view("\\.$^|+()[]{}").find(letter) != std::string_view::npos ? "\\" : "";
      regex += letter;
    }
  }
  return regex;
}

bool is_identifier(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '$';
  });
}

}  // namespace

Result<JavaPattern> parse_java_pattern(std::string_view text) {
  const auto refuse = [] { return fail("it must be CLASS.METHOD, where each part is a glob or a /regex/"); };
  if (text.find_first_of("\t\r\n") != std::string_view::npos) {
    return refuse();
  }
  // One regex for both parts is split at its last literal dot.
  if (is_regex(text) && std::ranges::count(text, '/') == 2) {
    const std::size_t dot = text.rfind("\\.");
    if (dot == std::string_view::npos || dot == 1 || dot + 3 == text.size()) {
      return refuse();
    }
    return JavaPattern{std::string(text.substr(1, dot - 1)),
                       std::string(text.substr(dot + 2, text.size() - dot - 3))};
  }
  const std::size_t dot = text.ends_with('/') ? text.rfind("./", text.size() - 3) : text.rfind('.');
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == text.size()) {
    return refuse();
  }
  return JavaPattern{to_regex(text.substr(0, dot)), to_regex(text.substr(dot + 1))};
}

bool is_java_expression(std::string_view text) {
  const auto steps = split(text, '.');
  if (steps.size() != static_cast<std::size_t>(std::ranges::count(text, '.')) + 1) {
    return false;
  }
  const std::string_view root = steps.front();
  const bool is_argument = root.starts_with("arg") && parse_integer<std::uint8_t>(root.substr(3));
  return (root == "this" || root == "ret" || is_argument) &&
         std::ranges::all_of(steps, [](std::string_view step) {
           return is_identifier(step.ends_with("()") ? step.substr(0, step.size() - 2) : step);
         });
}

}  // namespace infertrace
