// Durations and instants as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace infertrace {

// "500ms", "1.5s", "2m", "1h"; a bare number is seconds. Returns nanoseconds.
Result<std::int64_t> parse_duration(std::string_view text);

// Three significant digits and a unit, such as "1.25ms".
std::string format_duration(std::int64_t duration_ns);

// "2026-03-01 14:05:00 UTC".
std::string format_instant(std::int64_t unix_ns);
// "2026-03-01T14:05" or with seconds, in local time unless "Z" or " UTC" follows. Returns Unix nanoseconds.
std::optional<std::int64_t> parse_instant(std::string text);

}  // namespace infertrace
