// Runs x86-64 instructions without a branch on symbols in place of values.
#pragma once

#include <Zydis/Zydis.h>

#include "symbols/isa.h"

namespace infertrace {

// Where the kernel's struct pt_regs keeps a 64-bit register.
std::optional<std::uint16_t> saved_offset(ZydisRegister name);

std::optional<Effect> effect_of(const ZydisDecoder& decoder, Code code);

}  // namespace infertrace
