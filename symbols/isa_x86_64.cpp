#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "symbols/x86_64_effects.h"

namespace infertrace {
namespace {

using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;

// Linux 6.1 accepts a probe on a VEX instruction and then computes wrong results, so this lists what is
// known to be right. No-ops are left out: newer kernels turn some of them into a system call. So are
// calls, which the kernel may emulate without updating a shadow stack.
constexpr std::array kProbeable = {
    ZYDIS_MNEMONIC_PUSH,   ZYDIS_MNEMONIC_POP, ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_MOVZX, ZYDIS_MNEMONIC_MOVSX,
    ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_LEA, ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_SUB,   ZYDIS_MNEMONIC_AND,
    ZYDIS_MNEMONIC_OR,     ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_TEST,  ZYDIS_MNEMONIC_INC,
    ZYDIS_MNEMONIC_DEC,    ZYDIS_MNEMONIC_NEG, ZYDIS_MNEMONIC_NOT, ZYDIS_MNEMONIC_IMUL,  ZYDIS_MNEMONIC_SHL,
    ZYDIS_MNEMONIC_SHR,    ZYDIS_MNEMONIC_SAR, ZYDIS_MNEMONIC_JMP, ZYDIS_MNEMONIC_RET};

constexpr std::array kArgumentRegisters = {ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                           ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,
                                           ZYDIS_REGISTER_R9};

template <typename List, typename Value>
bool listed(const List& list, Value value) {
  return std::ranges::find(list, value) != list.end();
}

bool tests_flags(const ZydisDecodedInstruction& raw) {
  const int row = raw.opcode & 0xf0;
  return raw.meta.category == ZYDIS_CATEGORY_COND_BR && (row == 0x70 || row == 0x80);
}

bool is_probeable(const ZydisDecodedInstruction& raw, const Operands& operands) {
  constexpr std::array<ZyanU8, 5> kRefusedPrefixes = {0x26, 0x2e, 0x36, 0x3e, 0xf0};  // segments and lock
  for (const auto& prefix : std::span(raw.raw.prefixes, raw.raw.prefix_count)) {
    if (listed(kRefusedPrefixes, prefix.value)) {
      return false;
    }
  }
  const bool sets_segment = raw.operand_count > 0 && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            ZydisRegisterGetClass(operands[0].reg.value) == ZYDIS_REGCLASS_SEGMENT;
  return !sets_segment && (listed(kProbeable, raw.mnemonic) || tests_flags(raw));
}

bool keeps_arguments(const ZydisDecodedInstruction& raw, const Operands& operands) {
  return std::ranges::none_of(std::span(operands.data(), raw.operand_count), [](const auto& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
           (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 &&
           listed(kArgumentRegisters,
                  ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value));
  });
}

// Compilers emit none of these, so they are a sign of data among the code.
bool looks_like_data(const ZydisDecodedInstruction& raw) {
  const bool privileged =
      (raw.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0 && raw.mnemonic != ZYDIS_MNEMONIC_HLT;
  const bool odd_return = raw.meta.category == ZYDIS_CATEGORY_RET && raw.opcode != 0xc3;
  return privileged || odd_return || raw.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
         raw.meta.category == ZYDIS_CATEGORY_IO || raw.meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

JumpOperand indirect_operand(const ZydisDecodedOperand& operand) {
  JumpOperand jump;
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    jump.base = saved_offset(operand.reg.value);
    return jump;
  }
  jump.base = saved_offset(operand.mem.base);
  jump.index = saved_offset(operand.mem.index);
  jump.scale = operand.mem.scale;
  jump.displacement = static_cast<std::int32_t>(operand.mem.disp.value);
  jump.in_memory = true;
  return jump;
}

Instruction describe(const ZydisDecodedInstruction& raw, const Operands& operands, std::uint64_t address) {
  Instruction out;
  out.address = address;
  out.length = raw.length;
  out.probeable = is_probeable(raw, operands);
  out.keeps_arguments = keeps_arguments(raw, operands);
  for (const ZydisDecodedOperand& operand : std::span(operands.data(), raw.operand_count_visible)) {
    constexpr std::int64_t kCanary = 0x28;
    out.reads_canary |= operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                        operand.mem.segment == ZYDIS_REGISTER_FS && operand.mem.base == ZYDIS_REGISTER_NONE &&
                        operand.mem.disp.value == kCanary;
    ZyanU64 absolute = 0;
    if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&raw, &operand, address, &absolute))) {
      if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out.target = absolute;
      } else if (operand.mem.base == ZYDIS_REGISTER_RIP) {
        out.reference = absolute;
      }
    } else if (raw.mnemonic == ZYDIS_MNEMONIC_MOV && operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      out.constant = operand.imm.value.u;
    }
  }
  if (raw.meta.category == ZYDIS_CATEGORY_RET) {
    out.flow = Flow::Return;
  } else if (raw.meta.category == ZYDIS_CATEGORY_CALL) {
    out.flow = Flow::Call;
  } else if (raw.mnemonic == ZYDIS_MNEMONIC_JMP && out.target) {
    out.flow = Flow::Jump;
  } else if (raw.mnemonic == ZYDIS_MNEMONIC_JMP) {
    out.flow = (raw.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0 ? Flow::SwitchJump : Flow::IndirectJump;
    out.jump = indirect_operand(operands[0]);
  } else if (out.target) {
    out.flow = Flow::ConditionalJump;
    out.jump.condition = raw.opcode & 0x0f;
  }
  const bool pushes_register = raw.mnemonic == ZYDIS_MNEMONIC_PUSH && (raw.opcode & 0xf8) == 0x50;
  out.emulated = out.probeable && raw.operand_width == 64 && (pushes_register || out.target);
  return out;
}

// Finds each 32-bit displacement into `targets` that follows two bytes which `precedes` accepts.
template <typename Predicate>
std::vector<Candidate> scan_displacements(Code code, AddressRange targets, Predicate precedes) {
  std::vector<Candidate> found;
  const std::uint8_t* bytes = code.bytes.data();
  for (std::size_t at = 2; at + sizeof(std::int32_t) <= code.bytes.size(); ++at) {
    std::int32_t displacement = 0;
    std::memcpy(&displacement, bytes + at, sizeof displacement);
    const std::uint64_t target = code.address + at + sizeof displacement + displacement;
    if (target - targets.start < targets.size() && precedes(bytes[at - 2], bytes[at - 1])) {
      found.push_back({code.address + at, target});
    }
  }
  return found;
}

class X8664 final : public Isa {
 public:
  X8664() { ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); }

  std::vector<Instruction> decode(Code code) const override {
    std::vector<Instruction> instructions;
    ZydisDecodedInstruction raw{};
    Operands operands{};
    for (std::size_t at = 0; at < code.bytes.size(); at += raw.length) {
      const ZyanStatus status =
          ZydisDecoderDecodeFull(&decoder_, &code.bytes[at], code.bytes.size() - at, &raw, operands.data());
      if (!ZYAN_SUCCESS(status) || looks_like_data(raw)) {
        break;
      }
      instructions.push_back(describe(raw, operands, code.address + at));
    }
    return instructions;
  }

  std::vector<Candidate> scan_references(Code code, AddressRange targets) const override {
    return scan_displacements(code, targets, [](std::uint8_t /*opcode*/, std::uint8_t modrm) {
      return (modrm & 0xc7) == 0x05;  // rip-relative
    });
  }

  std::vector<Candidate> scan_jumps(Code code, AddressRange targets) const override {
    return scan_displacements(code, targets, [](std::uint8_t escape, std::uint8_t opcode) {
      return opcode == 0xe9 || (escape == 0x0f && (opcode & 0xf0) == 0x80);  // jmp, jcc
    });
  }

  std::optional<Effect> summarize(Code code) const override { return effect_of(decoder_, code); }

  EmptyFrame empty_frame() const override { return {.dwarf_register = 7, .offset = 8}; }

 private:
  ZydisDecoder decoder_{};
};

}  // namespace

const Isa& x86_64_isa() {
  static const X8664 kIsa;
  return kIsa;
}

}  // namespace infertrace
