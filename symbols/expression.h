// Where a value lies when a function is entered: a register, then a bounded chase of pointers.
//
//   expression = sum | "int32(" sum ")" | "int8(" sum ")"
//   sum        = term, optionally followed by "+" or "-" and a number, which "*i" multiplies by the input
//   term       = "arg0" .. "arg7" | "sret" | "sp" | "ret" | "[" sum "]"
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "symbols/isa.h"

namespace infertrace {

enum class Origin : std::uint8_t { Argument, StructReturn, StackPointer, ReturnValue };

struct Expression {
  static constexpr std::size_t kMaxLoads = 4;

  Origin origin = Origin::Argument;
  unsigned argument = 0;
  // The first is added to the register, and each of the others to the result of one more load.
  std::vector<std::int32_t> offsets;
  // Offset number `stride_at` grows by `stride` for each input.
  std::uint16_t stride = 0;
  std::uint16_t stride_at = 0;
  std::uint8_t bytes = sizeof(std::uint64_t);  // fewer make it a signed number
};

Result<Expression> parse_expression(std::string_view text, Arch arch);

}  // namespace infertrace
