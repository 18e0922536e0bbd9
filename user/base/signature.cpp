#include "base/signature.h"

#include <algorithm>

namespace infertrace {

std::string bare_name(std::string_view signature) {
  std::size_t end = std::string_view::npos;
  int depth = 0;
  for (std::size_t at = signature.rfind(')') + 1; at-- > 0;) {
    const char letter = signature[at];
    const bool named = end != std::string_view::npos;
    if (letter == ')' || (named && letter == '>')) {
      ++depth;
    } else if ((letter == '(' || (named && letter == '<')) && --depth == 0 && !named) {
      end = at;
    } else if (letter == ' ' && depth == 0 && !signature.substr(0, at).ends_with("operator")) {
      return std::string(signature.substr(at + 1, end - at - 1));
    }
  }
  return std::string(signature.substr(0, end));
}

std::string without_abi_tags(std::string name) {
  for (std::size_t at = 0; (at = name.find("[abi:", at)) != std::string::npos;) {
    name.erase(at, std::min(name.find(']', at), name.size()) - at + 1);
  }
  return name;
}

std::string without_template_arguments(std::string_view name) {
  std::string bare;
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) {
      bare += letter;
    }
    depth -= letter == '>' && depth > 0 ? 1 : 0;
  }
  return bare;
}

}  // namespace infertrace
