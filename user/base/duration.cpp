#include "base/duration.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"

namespace infertrace {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t length_ns;
};

constexpr std::array kUnits = {Unit{"ns", 1},      Unit{"us", kMicrosecond}, Unit{"ms", kMillisecond},
                               Unit{"s", kSecond}, Unit{"m", 60 * kSecond},  Unit{"h", 3600 * kSecond}};

// About 30 years: adding it to a clock reading cannot overflow.
constexpr double kLongestNs = 1e18;

}  // namespace

Result<std::int64_t> parse_duration(std::string_view text) {
  const char* end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  const std::string_view suffix = parsed.ptr == end ? "s" : std::string_view(parsed.ptr, end);
  for (const Unit& unit : kUnits) {
    const double duration_ns = number * static_cast<double>(unit.length_ns);
    if (parsed.ec == std::errc() && unit.name == suffix && duration_ns >= 0 && duration_ns <= kLongestNs) {
      return std::llround(duration_ns);
    }
  }
  return fail(fmt::format("'{}' is not a duration", text),
              "write a number and a unit, such as 500ms, 1.5s, 2m or 1h", ErrorKind::Usage);
}

std::string format_duration(std::int64_t duration_ns) {
  if (duration_ns < kMicrosecond) {
    return fmt::format("{}ns", duration_ns);
  }
  double value = 0;
  for (const Unit& unit : kUnits) {
    value = static_cast<double>(duration_ns) / static_cast<double>(unit.length_ns);
    if (value < kLargestThreeDigits) {
      return three_digits(value) + std::string(unit.name);
    }
  }
  return three_digits(value) + "h";
}

std::string format_instant(std::int64_t unix_ns) {
  const std::time_t seconds = unix_ns / kSecond;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T UTC", ::gmtime_r(&seconds, &parts))};
}

std::optional<std::int64_t> parse_instant(std::string text) {
  constexpr std::size_t kDateLength = 10;
  constexpr std::time_t kLatestSecond = 4'000'000'000;
  if (text.size() > kDateLength && text[kDateLength] == 'T') {
    text[kDateLength] = ' ';
  }
  for (const char* pattern : {"%F %T", "%F %R"}) {
    std::tm parts{.tm_isdst = -1};
    const char* rest = ::strptime(text.c_str(), pattern, &parts);
    const std::string_view zone = rest != nullptr ? rest : "?";
    if (zone.empty() || zone == "Z" || zone == " UTC") {
      const std::time_t seconds = zone.empty() ? std::mktime(&parts) : ::timegm(&parts);
      return seconds >= 0 && seconds < kLatestSecond ? std::optional(seconds * kSecond) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace infertrace
