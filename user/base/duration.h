// Durations as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace infertrace {

// "500ms", "1.5s", "2m", "1h"; a bare number is seconds. Returns nanoseconds.
Result<std::int64_t> parse_duration(std::string_view text);

// Three significant digits and a unit, such as "1.25ms".
std::string format_duration(std::int64_t duration_ns);

}  // namespace infertrace
