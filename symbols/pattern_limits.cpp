#include "symbols/pattern_limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxPatternBytes = 256;
// The engine writes each repetition out.
constexpr std::size_t kMaxWrittenOut = 512;
// It copies all that can follow an anchor without a letter between.
constexpr std::size_t kMaxAnchors = 8;

// Of "[...]", in which a first "]" is a letter, and "[:alpha:]" and its like are one.
std::size_t bracket_length(std::string_view text) {
  std::size_t at = text.starts_with("[^") ? 2 : 1;
  for (const std::size_t first = at; at < text.size() && (at == first || text[at] != ']'); ++at) {
    if (text[at] == '[' && at + 1 < text.size() &&
        std::string_view(":.=").find(text[at + 1]) != std::string_view::npos) {
      at = std::min(text.find(std::string{text[at + 1], ']'}, at + 2), text.size()) + 1;
    }
  }
  return at + 1;
}

std::size_t token_length(std::string_view text) {
  switch (text.front()) {
    case '\\':
      return 2;
    case '[':
      return bracket_length(text);
    case '{':
      return std::min(text.find('}'), text.size()) + 1;
    default:
      return 1;
  }
}

// How many copies of its operand a token makes. 0 if it is no repetition.
std::size_t copies_made_by(std::string_view token) {
  if (token.front() != '{') {
    return token == "+" ? 2 : token == "*" || token == "?" ? 1 : 0;
  }
  std::size_t most = 1;
  for (const std::string_view bound : split(token.substr(1, token.size() - 2), ',')) {
    most = std::max<std::size_t>(most, parse_integer<std::uint16_t>(bound).value_or(UINT16_MAX));
  }
  return most + 1;
}

struct PatternPart {
  std::size_t size = 0;
  bool has_anchor = false;
  bool may_be_empty = true;
};

// One level of parentheses.
struct PatternGroup {
  PatternPart whole{.size = 1, .may_be_empty = false};  // of the finished alternatives
  bool is_branch_empty = true;                          // the present one can be, before `last`
  PatternPart last;

  void append(PatternPart next) {
    whole.size += last.size;
    whole.has_anchor |= last.has_anchor;
    is_branch_empty &= last.may_be_empty;
    last = next;
  }

  PatternPart end_branch() {
    append({});
    whole.may_be_empty |= std::exchange(is_branch_empty, true);
    return whole;
  }
};

Result<> repeat(PatternPart& part, std::string_view token) {
  if (token != "?" && (part.has_anchor || (part.may_be_empty && part.size > 0))) {
    return fail("it repeats an anchor, or a part that can be empty");
  }
  part.size = (part.size * copies_made_by(token)) + 1;
  part.may_be_empty |= token == "*" || token == "?" || token.starts_with("{0") || token.starts_with("{,");
  return {};
}

}  // namespace

Result<> check_pattern_limits(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    return fail(fmt::format("it is longer than {} bytes", kMaxPatternBytes));
  }
  std::vector<PatternGroup> groups(1);
  std::size_t anchors = 0;
  while (!pattern.empty()) {
    const std::string_view token = pattern.substr(0, token_length(pattern));
    pattern.remove_prefix(token.size());
    const char escaped = token.size() == 2 && token.front() == '\\' ? token.back() : ' ';
    if (std::isdigit(static_cast<unsigned char>(escaped)) != 0) {
      return fail("it refers back to a group");
    }
    if (token == "(") {
      groups.emplace_back();
    } else if (token == ")" && groups.size() > 1) {
      const PatternPart closed = groups.back().end_branch();
      groups.pop_back();
      groups.back().append(closed);
    } else if (token == "|") {
      groups.back().end_branch();
    } else if (copies_made_by(token) > 0) {
      TRY(repeat(groups.back().last, token));
    } else {
      const bool is_anchor =
          token == "^" || token == "$" || std::string_view("bB<>`'").find(escaped) != std::string_view::npos;
      anchors += is_anchor ? 1 : 0;
      groups.back().append({1, is_anchor, is_anchor});
    }
    if (groups.back().whole.size + groups.back().last.size > kMaxWrittenOut || anchors > kMaxAnchors) {
      return fail(fmt::format("it has more than {} anchors, or {} parts once its repetitions are written out",
                              kMaxAnchors, kMaxWrittenOut));
    }
  }
  return {};
}

}  // namespace infertrace
