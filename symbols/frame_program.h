// Runs the instructions of an .eh_frame entry, for the canonical frame address alone. libdw's interpreter
// keeps every register, so a few bytes that name a high one make it take gigabytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbols/isa.h"

namespace infertrace {

// What the entries of one CIE share.
struct FrameCommon {
  std::span<const std::uint8_t> instructions;
  std::uint64_t code_factor = 1;
  std::int64_t data_factor = 1;
};

// Where the stack comes into use and goes out of use, by turns and in order, as offsets into the entry's
// code. From an instruction that is not understood on, it is not known to be in use.
std::vector<std::uint64_t> find_stack_changes(const FrameCommon& common,
                                              std::span<const std::uint8_t> instructions, EmptyFrame empty);

}  // namespace infertrace
