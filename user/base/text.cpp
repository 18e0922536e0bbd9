#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace infertrace {
namespace {

struct Character {
  std::size_t bytes;
  int columns;  // negative: must not reach a terminal
};

bool reorders_text(wchar_t code) {
  return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// Decodes as UTF-8 whatever the user's locale is, because sudo and cron often reset it.
Character first_character(std::string_view text) {
  if (text.front() >= ' ' && text.front() <= '~') {
    return {1, 1};
  }
  static const locale_t kUtf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(kUtf8);
  std::mbstate_t state{};
  wchar_t code = 0;
  const std::size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  const bool valid = bytes > 0 && bytes <= text.size() && !reorders_text(code);
  const Character character = valid ? Character{bytes, ::wcwidth(code)} : Character{1, -1};
  ::uselocale(previous);
  return character;
}

// The length in bytes of the longest prefix that fits in `width` columns.
std::size_t prefix_bytes(std::string_view text, std::size_t width) {
  std::size_t bytes = 0;
  std::size_t used = 0;
  while (bytes < text.size()) {
    const Character next = first_character(text.substr(bytes));
    used += static_cast<std::size_t>(std::max(next.columns, 0));
    if (used > width) {
      break;
    }
    bytes += next.bytes;
  }
  return bytes;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const Character next = first_character(text);
    for (const char byte : text.substr(0, next.bytes)) {
      if (next.columns < 0) {
        safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      } else {
        safe += byte;
      }
    }
    text.remove_prefix(next.bytes);
  }
  return safe;
}

void append_utf8(char32_t letter, std::string& text) {
  const int following = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  const unsigned lead = following == 0 ? 0 : 0xff80U >> following;
  text += static_cast<char>(lead | (letter >> (6 * following)));
  for (int left = following - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | ((letter >> (6 * left)) & 0x3f));
  }
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    width += static_cast<std::size_t>(std::max(next.columns, 0));
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  constexpr std::string_view kCut = "...";
  const std::size_t full = display_width(text);
  if (full <= width) {
    return std::string(text);
  }
  if (width <= kCut.size() + 1) {
    return std::string(text.substr(0, prefix_bytes(text, width)));
  }
  const std::size_t head_width = (width - kCut.size()) / 2;
  const std::size_t tail_width = width - kCut.size() - head_width;
  std::string_view tail = text.substr(prefix_bytes(text, full - tail_width));
  if (display_width(tail) > tail_width) {
    tail.remove_prefix(first_character(tail).bytes);
  }
  return fmt::format("{}{}{}", text.substr(0, prefix_bytes(text, head_width)), kCut, tail);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find(separator), text.size());
    if (length > 0) {
      pieces.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) {
      joined += separator;
    }
    joined += piece;
  }
  return joined;
}

std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string shape_text(const std::vector<std::int64_t>& shape) {
  std::vector<std::string> sizes;
  std::ranges::transform(shape, std::back_inserter(sizes), [](auto size) { return std::to_string(size); });
  return '[' + join(sizes, ",") + ']';
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string three_digits(double value) {
  if (value < 9.995) {
    return fmt::format("{:.2f}", value);
  }
  return value < 99.95 ? fmt::format("{:.1f}", value) : fmt::format("{:.0f}", value);
}

}  // namespace infertrace
