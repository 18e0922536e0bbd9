// The ids that events use. Id 0 means "none".
#pragma once

#include <cstdint>

namespace infertrace {

using ProcessId = std::uint64_t;  // unlike a pid, never used twice
using ModelId = std::uint32_t;
using NameId = std::uint32_t;
using StackId = std::uint32_t;
using SpanId = std::uint64_t;

}  // namespace infertrace
