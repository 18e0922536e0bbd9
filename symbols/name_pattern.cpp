#include "symbols/name_pattern.h"

#include <regex.h>

#include <array>
#include <ranges>

#include "symbols/pattern_limits.h"

namespace infertrace {

Result<NamePattern> NamePattern::parse(const std::string& pattern) {
  if (const auto allowed = check_pattern_limits(pattern); !allowed) {
    return fail("is too complex: " + allowed.error().message);
  }
  auto regex = std::make_unique<regex_t>();
  if (const int code = ::regcomp(regex.get(), pattern.c_str(), REG_EXTENDED); code != 0) {
    std::array<char, 100> message{};
    ::regerror(code, regex.get(), message.data(), message.size());
    return fail(std::string("is not a regular expression: ") + message.data());
  }
  NamePattern parsed;
  parsed.regex_ = {regex.release(), [](regex_t* compiled) {
                     const std::unique_ptr<regex_t> owner(compiled);
                     ::regfree(compiled);
                   }};
  return parsed;
}

std::optional<std::string> NamePattern::extract(const std::string& text) const {
  std::array<regmatch_t, 10> groups{};
  if (::regexec(regex_.get(), text.c_str(), groups.size(), groups.data(), 0) == 0) {
    for (const regmatch_t& group : std::views::reverse(groups)) {
      if (group.rm_so >= 0) {
        return text.substr(group.rm_so, group.rm_eo - group.rm_so);
      }
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
