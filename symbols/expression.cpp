#include "symbols/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "base/text.h"

namespace infertrace {
namespace {

bool consume(std::string_view& text, std::string_view prefix) {
  const bool present = text.starts_with(prefix);
  text.remove_prefix(present ? prefix.size() : 0);
  return present;
}

Result<> parse_origin(std::string_view name, Arch arch, Expression& out) {
  const unsigned registers = arch == Arch::X8664 ? 6 : 8;
  if (name == "sret") {
    out.origin = Origin::StructReturn;
  } else if (name == "sp") {
    out.origin = Origin::StackPointer;
  } else if (name == "ret") {
    out.origin = Origin::ReturnValue;
  } else {
    out.argument = consume(name, "arg") ? parse_integer<unsigned>(name).value_or(registers) : registers;
  }
  if (out.argument >= registers) {
    return fail(fmt::format("it must start from arg0 to arg{}, sret, sp or ret", registers - 1));
  }
  return {};
}

// Parses what stands before the next "]": nothing, a signed number, or a stride.
Result<> parse_offset(std::string_view& text, Expression& out) {
  std::string_view digits = text.substr(0, text.find(']'));
  text.remove_prefix(digits.size());
  std::int32_t& offset = out.offsets.emplace_back();
  if (digits.empty()) {
    return {};
  }
  const bool has_sign = consume(digits, "+") || digits.starts_with('-');
  if (digits.ends_with("*i") && out.stride == 0) {
    out.stride = parse_integer<std::uint16_t>(digits.substr(0, digits.size() - 2)).value_or(0);
    out.stride_at = static_cast<std::uint16_t>(out.offsets.size() - 1);
    return has_sign && out.stride != 0 ? Result<>() : fail("a stride is +, a decimal number and *i");
  }
  const auto number = parse_integer<std::int32_t>(digits);
  if (!has_sign || !number) {
    return fail("an offset is + or - and a decimal number");
  }
  offset = *number;
  return {};
}

}  // namespace

Result<Expression> parse_expression(std::string_view text, Arch arch) {
  std::string compact(text);
  std::erase(compact, ' ');
  std::string_view rest = compact;
  Expression out;
  if (rest.ends_with(')')) {
    out.bytes = consume(rest, "int32(") ? 4 : consume(rest, "int8(") ? 1 : out.bytes;
    rest.remove_suffix(out.bytes < sizeof(std::uint64_t) ? 1 : 0);
  }
  std::size_t loads = 0;
  while (consume(rest, "[")) {
    ++loads;
  }
  if (loads > Expression::kMaxLoads) {
    return fail(fmt::format("it follows more than {} pointers", Expression::kMaxLoads));
  }
  const std::string_view name = rest.substr(0, rest.find_first_of("+-]"));
  rest.remove_prefix(name.size());
  TRY(parse_origin(name, arch, out));
  TRY(parse_offset(rest, out));
  while (consume(rest, "]")) {
    TRY(parse_offset(rest, out));
  }
  if (out.offsets.size() != loads + 1) {
    return fail("its brackets do not match");
  }
  return out;
}

}  // namespace infertrace
