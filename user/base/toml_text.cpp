#include "base/toml_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace infertrace {

Result<> check_toml_text(std::string_view text, std::string_view origin) {
  // The library bounds the nesting of values but not of dotted keys, and recurses through both.
  constexpr std::ptrdiff_t kMaxDotsInLine = 128;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return fail(fmt::format("{}: the file is in UTF-16", origin), "save it as UTF-8", ErrorKind::Usage);
  }
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = first_line(text);
    if (std::ranges::count(line, '.') > kMaxDotsInLine) {
      return fail(fmt::format("{}:{}: the line has more than {} dots", origin, number, kMaxDotsInLine),
                  "shorten its keys, or spread its list over several lines", ErrorKind::Usage);
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return {};
}

}  // namespace infertrace
