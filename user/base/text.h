// Small text helpers, and the one place that makes a target's bytes safe for a terminal.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infertrace {

// Replaces control characters, direction overrides and invalid UTF-8 with \xNN escapes.
std::string printable(std::string_view text);

void append_utf8(char32_t letter, std::string& text);

// Terminal columns taken by text that printable() returned.
std::size_t display_width(std::string_view text);

// Cuts the middle out of printable text that is wider than `width`.
std::string shorten(std::string_view text, std::size_t width);

// Leaves out empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

std::string_view first_line(std::string_view text);
std::string_view base_name(std::string_view path);

// "[2,16]".
std::string shape_text(const std::vector<std::int64_t>& shape);

// "1 call", "2 calls".
std::string counted(std::size_t count, std::string_view noun);

// Values from here up round to four digits.
constexpr double kLargestThreeDigits = 999.5;
std::string three_digits(double value);

// The whole of `text` must be the number.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return std::nullopt;
  }
  return value;
}

}  // namespace infertrace
