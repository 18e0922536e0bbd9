#include "symbols/x86_64_effects.h"

#include <algorithm>
#include <array>
#include <utility>

namespace infertrace {
namespace {

using Operand = ZydisDecodedOperand;

constexpr std::int64_t kWord = 8;

// The order of struct pt_regs, with the places that hold no register.
constexpr std::array kSaved = {
    ZYDIS_REGISTER_R15,  ZYDIS_REGISTER_R14,  ZYDIS_REGISTER_R13,  ZYDIS_REGISTER_R12,  ZYDIS_REGISTER_RBP,
    ZYDIS_REGISTER_RBX,  ZYDIS_REGISTER_R11,  ZYDIS_REGISTER_R10,  ZYDIS_REGISTER_R9,   ZYDIS_REGISTER_R8,
    ZYDIS_REGISTER_RAX,  ZYDIS_REGISTER_RCX,  ZYDIS_REGISTER_RDX,  ZYDIS_REGISTER_RSI,  ZYDIS_REGISTER_RDI,
    ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_RSP};

// Those that a function may use for anything from its first instruction on.
bool is_scratch(ZydisRegister name) {
  return name == ZYDIS_REGISTER_RAX || name == ZYDIS_REGISTER_R10 || name == ZYDIS_REGISTER_R11 ||
         name == ZYDIS_REGISTER_RSP || name == ZYDIS_REGISTER_NONE;
}

// Nothing that repeats, waits, traps or enters the kernel.
bool is_brief(const ZydisDecodedInstruction& raw) {
  constexpr std::array kCategories = {
      ZYDIS_CATEGORY_DATAXFER, ZYDIS_CATEGORY_BINARY,  ZYDIS_CATEGORY_LOGICAL, ZYDIS_CATEGORY_LOGICAL_FP,
      ZYDIS_CATEGORY_SHIFT,    ZYDIS_CATEGORY_ROTATE,  ZYDIS_CATEGORY_CMOV,    ZYDIS_CATEGORY_SETCC,
      ZYDIS_CATEGORY_CONVERT,  ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_NOP,     ZYDIS_CATEGORY_WIDENOP,
      ZYDIS_CATEGORY_SSE,      ZYDIS_CATEGORY_AVX};
  constexpr std::array kMnemonics = {ZYDIS_MNEMONIC_LEA, ZYDIS_MNEMONIC_PUSH, ZYDIS_MNEMONIC_POP,
                                     ZYDIS_MNEMONIC_LEAVE, ZYDIS_MNEMONIC_ENDBR64};
  return std::ranges::count(kCategories, raw.meta.category) > 0 ||
         std::ranges::count(kMnemonics, raw.mnemonic) > 0;
}

bool is_plain(const Derived& value) {
  return value.is_known && !value.in_memory && !value.is_narrow;
}

Derived plus(Derived value, std::int64_t amount) {
  const std::int64_t offset = value.offset + std::clamp<std::int64_t>(amount, INT64_MIN / 2, INT64_MAX / 2);
  value.offset = static_cast<std::int32_t>(offset);
  return is_plain(value) && std::in_range<std::int32_t>(offset) ? value : Derived();
}

class Machine {
 public:
  Machine() {
    for (std::size_t index = 0; index < kSaved.size(); ++index) {
      registers_.at(index) = at_first(index);
    }
  }

  void run(const ZydisDecodedInstruction& raw, std::span<const Operand> operands) {
    const Derived sp = at(ZYDIS_REGISTER_RSP);
    const Derived frame = at(ZYDIS_REGISTER_RBP);
    const bool is_whole = raw.operand_width == 64;
    const Derived result = result_of(raw, operands);
    std::ranges::for_each(operands, [this](const Operand& each) { note_store(each); });
    std::ranges::for_each(operands, [this](const Operand& each) { clobber(each); });
    if (raw.mnemonic == ZYDIS_MNEMONIC_PUSH && is_whole) {
      at(ZYDIS_REGISTER_RSP) = plus(sp, -kWord);
    } else if (raw.mnemonic == ZYDIS_MNEMONIC_POP && is_whole) {
      at(ZYDIS_REGISTER_RSP) = plus(sp, kWord);
      set(operands[0], loaded(sp));
    } else if (raw.mnemonic == ZYDIS_MNEMONIC_LEAVE && is_whole) {
      at(ZYDIS_REGISTER_RSP) = plus(frame, kWord);
    } else if (result.is_known) {
      set(operands[0], result);
    }
  }

  std::optional<Effect> finish() {
    effect_.stack_pointer = at(ZYDIS_REGISTER_RSP);
    effect_.result = at(ZYDIS_REGISTER_RAX);
    effect_.keeps_arguments = true;
    for (std::size_t index = 0; index < kSaved.size(); ++index) {
      effect_.keeps_arguments &= is_scratch(kSaved.at(index)) || registers_.at(index) == at_first(index);
    }
    return is_plain(effect_.stack_pointer) && effect_.stack_pointer.base ? std::optional(effect_)
                                                                         : std::nullopt;
  }

 private:
  static Derived at_first(std::size_t index) { return {true, static_cast<std::uint16_t>(index * kWord)}; }

  // For a register that is not followed, a value that is never read again.
  Derived& at(ZydisRegister name) {
    const auto offset = saved_offset(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name));
    return offset ? registers_.at(*offset / kWord) : other_ = {};
  }

  // A write to 32 bits clears the upper ones, and a smaller one keeps them.
  void set(const Operand& target, Derived value) {
    if (target.type == ZYDIS_OPERAND_TYPE_REGISTER && target.size >= 32) {
      value.is_narrow |= target.size == 32;
      at(target.reg.value) = value;
    }
  }

  Derived address_of(const Operand& operand) {
    const bool is_simple = operand.mem.index == ZYDIS_REGISTER_NONE && saved_offset(operand.mem.base) &&
                           operand.mem.segment != ZYDIS_REGISTER_FS &&
                           operand.mem.segment != ZYDIS_REGISTER_GS;
    return is_simple ? plus(at(operand.mem.base), operand.mem.disp.value) : Derived();
  }

  // After a store, memory is no longer what a probe before it sees.
  Derived loaded(Derived address) const {
    const bool is_known = is_plain(address) && !effect_.writes_stack && !effect_.writes_elsewhere;
    address.in_memory = true;
    return is_known ? address : Derived();
  }

  Derived value_of(const Operand& source) {
    if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      return plus({.is_known = true},
                  source.size == 32 ? static_cast<std::int32_t>(source.imm.value.s) : source.imm.value.s);
    }
    return source.type == ZYDIS_OPERAND_TYPE_REGISTER ? at(source.reg.value) : loaded(address_of(source));
  }

  // What goes into the first operand.
  Derived result_of(const ZydisDecodedInstruction& raw, std::span<const Operand> operands) {
    if (raw.operand_count_visible != 2 || operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER) {
      return {};
    }
    const Operand& source = operands[1];
    const bool is_constant = source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (raw.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
        return value_of(source);
      case ZYDIS_MNEMONIC_LEA:
        return address_of(source);
      case ZYDIS_MNEMONIC_ADD:
        return is_constant ? plus(at(operands[0].reg.value), source.imm.value.s) : Derived();
      case ZYDIS_MNEMONIC_SUB:
        return is_constant ? plus(at(operands[0].reg.value), -source.imm.value.s) : Derived();
      case ZYDIS_MNEMONIC_XOR:
        return {.is_known =
                    source.type == ZYDIS_OPERAND_TYPE_REGISTER && source.reg.value == operands[0].reg.value};
      default:
        return {};
    }
  }

  void note_store(const Operand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      const Derived address = address_of(operand);
      const bool is_own = address.is_known && address.base == saved_offset(ZYDIS_REGISTER_RSP) &&
                          address.offset <= -(operand.size / 8);
      (is_own ? effect_.writes_stack : effect_.writes_elsewhere) = true;
    }
  }

  void clobber(const Operand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      at(operand.reg.value) = {};
    }
  }

  std::array<Derived, kSaved.size()> registers_;
  Derived other_;
  Effect effect_;
};

}  // namespace

std::optional<std::uint16_t> saved_offset(ZydisRegister name) {
  const auto* found = std::ranges::find(kSaved, name);
  if (found == kSaved.end() || name == ZYDIS_REGISTER_NONE) {
    return std::nullopt;
  }
  return static_cast<std::uint16_t>((found - kSaved.begin()) * kWord);
}

std::optional<Effect> effect_of(const ZydisDecoder& decoder, Code code) {
  Machine machine;
  ZydisDecodedInstruction raw{};
  std::array<Operand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  for (std::size_t at = 0; at < code.bytes.size(); at += raw.length) {
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, &code.bytes[at], code.bytes.size() - at, &raw,
                                             operands.data())) ||
        !is_brief(raw)) {
      return std::nullopt;
    }
    machine.run(raw, std::span(operands.data(), raw.operand_count));
  }
  return machine.finish();
}

}  // namespace infertrace
