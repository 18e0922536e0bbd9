#include <algorithm>
#include <array>
#include <cstring>

#include "symbols/isa.h"

namespace infertrace {
namespace {

constexpr std::size_t kWidth = 4;
constexpr std::size_t kScratchRegisters = 19;  // x0 to x18 don't survive a call
constexpr std::uint64_t kPageMask = 0xfff;

struct Pattern {
  std::uint32_t mask;
  std::uint32_t bits;

  bool matches(std::uint32_t word) const { return (word & mask) == bits; }
};

constexpr Pattern kJump{0xfc000000, 0x14000000};          // b
constexpr Pattern kCall{0xfc000000, 0x94000000};          // bl
constexpr Pattern kFlagJump{0xff000000, 0x54000000};      // b.cond
constexpr Pattern kZeroJump{0x7e000000, 0x34000000};      // cbz, cbnz
constexpr Pattern kBitJump{0x7e000000, 0x36000000};       // tbz, tbnz
constexpr Pattern kRegisterJump{0xfffffc1f, 0xd61f0000};  // br
constexpr Pattern kRegisterCall{0xfffffc1f, 0xd63f0000};  // blr
constexpr Pattern kReturn{0xfffffc1f, 0xd65f0000};        // ret
constexpr Pattern kSignedReturn{0xfffffbff, 0xd65f0bff};  // retaa, retab: the kernel refuses to probe them
constexpr Pattern kPage{0x9f000000, 0x90000000};          // adrp
constexpr Pattern kAddOffset{0xffc00000, 0x91000000};     // add Xd, Xn, #imm
constexpr Pattern kLoadOffset{0xffc00000, 0xf9400000};    // ldr Xt, [Xn, #imm]
constexpr Pattern kMove{0x7fe0ffe0, 0x2a0003e0};          // mov Rd, Rm
constexpr Pattern kLoadLiteral{0x3b000000, 0x18000000};   // ldr Rt, label
constexpr Pattern kHint{0xfffff01f, 0xd503201f};          // nop, bti, paciasp
constexpr Pattern kUnallocated{0x1e000000, 0x00000000};

constexpr std::array kProbeablePatterns = {
    Pattern{0x1c000000, 0x10000000},  // data processing, immediate
    Pattern{0x0e000000, 0x0a000000},  // data processing, register
    Pattern{0x3a000000, 0x28000000},  // load and store pair
    Pattern{0x3b000000, 0x39000000},  // load and store, unsigned offset
    Pattern{0x3b200000, 0x38000000},  // load and store, unscaled or indexed
    kJump,
    kFlagJump,
    kZeroJump,
    kBitJump,
    kCall,
    kRegisterJump,
    kRegisterCall,
    kReturn};

std::int64_t signed_field(std::uint32_t word, unsigned low, unsigned width) {
  return static_cast<std::int32_t>(word << (32 - low - width)) >> (32 - width);
}

std::uint64_t relative(std::uint64_t address, std::uint32_t word, unsigned low, unsigned width) {
  return address + (signed_field(word, low, width) * kWidth);
}

std::uint32_t word_at(Code code, std::size_t at) {
  std::uint32_t word = 0;
  std::memcpy(&word, &code.bytes[at], sizeof word);
  return word;
}

std::uint64_t page_of(std::uint64_t address, std::uint32_t word) {
  const std::int64_t pages = (signed_field(word, 5, 19) * 4) + ((word >> 29) & 3);
  return (address & ~kPageMask) + (pages * (kPageMask + 1));
}

// An address takes two instructions, so decoding carries along what each register was last given.
struct Registers {
  std::array<std::optional<std::uint64_t>, 32> page;
  std::array<std::optional<std::uint64_t>, 32> loaded_from;
};

void find_reference(std::uint32_t word, Registers& registers, Instruction& out) {
  const unsigned destination = word & 31;
  const std::optional<std::uint64_t> page = registers.page[(word >> 5) & 31];
  const std::uint64_t offset = (word >> 10) & kPageMask;
  if (kPage.matches(word)) {
    registers.page[destination] = page_of(out.address, word);
  } else if (kAddOffset.matches(word) && page) {
    out.reference = *page + offset;
  } else if (kLoadOffset.matches(word) && page) {
    out.reference = *page + (offset * sizeof(std::uint64_t));
  } else if (kLoadLiteral.matches(word)) {
    out.reference = relative(out.address, word, 5, 19);
  }
  if (kAddOffset.matches(word) || kLoadOffset.matches(word) || kMove.matches(word)) {
    registers.page[destination].reset();
  } else if (kCall.matches(word) || kRegisterCall.matches(word)) {
    std::fill_n(registers.page.begin(), kScratchRegisters, std::nullopt);
  }
  if (kLoadOffset.matches(word)) {
    registers.loaded_from[destination] = out.reference;
  } else if (!kRegisterJump.matches(word)) {
    registers.loaded_from[destination].reset();
  }
}

void find_flow(std::uint32_t word, const Registers& registers, Instruction& out) {
  if (kJump.matches(word) || kCall.matches(word)) {
    out.flow = kJump.matches(word) ? Flow::Jump : Flow::Call;
    out.target = relative(out.address, word, 0, 26);
  } else if (kFlagJump.matches(word) || kZeroJump.matches(word) || kBitJump.matches(word)) {
    out.flow = Flow::ConditionalJump;
    out.target = relative(out.address, word, 5, kBitJump.matches(word) ? 14 : 19);
  } else if (kRegisterJump.matches(word)) {
    const unsigned source = (word >> 5) & 31;
    out.flow = Flow::IndirectJump;
    out.reference = registers.loaded_from[source];
    out.jump.base = static_cast<std::uint16_t>(source * sizeof(std::uint64_t));
  } else if (kRegisterCall.matches(word)) {
    out.flow = Flow::Call;
  } else if (kReturn.matches(word) || kSignedReturn.matches(word)) {
    out.flow = Flow::Return;
  }
}

class Arm64 final : public Isa {
 public:
  std::vector<Instruction> decode(Code code) const override {
    std::vector<Instruction> instructions;
    Registers registers;
    for (std::size_t at = 0; at + kWidth <= code.bytes.size(); at += kWidth) {
      const std::uint32_t word = word_at(code, at);
      if (kUnallocated.matches(word)) {
        break;
      }
      Instruction& out = instructions.emplace_back();
      out.address = code.address + at;
      out.length = kWidth;
      out.probeable =
          std::ranges::any_of(kProbeablePatterns, [&](Pattern each) { return each.matches(word); });
      out.keeps_arguments = kHint.matches(word);
      find_reference(word, registers, out);
      find_flow(word, registers, out);
      // Of the others, some are emulated by some kernels.
      out.emulated = out.flow != Flow::Next;
    }
    return instructions;
  }

  // The `add` that completes an address names its page only through a register, so this pairs it with the
  // last `adrp` of that register.
  std::vector<Candidate> scan_references(Code code, AddressRange targets) const override {
    std::vector<Candidate> found;
    Registers registers;
    for (std::size_t at = 0; at + kWidth <= code.bytes.size(); at += kWidth) {
      Instruction instruction;
      instruction.address = code.address + at;
      find_reference(word_at(code, at), registers, instruction);
      if (instruction.reference && targets.contains(*instruction.reference)) {
        found.push_back({instruction.address, *instruction.reference});
      }
    }
    return found;
  }

  std::vector<Candidate> scan_jumps(Code code, AddressRange targets) const override {
    std::vector<Candidate> found;
    for (std::size_t at = 0; at + kWidth <= code.bytes.size(); at += kWidth) {
      const std::uint32_t word = word_at(code, at);
      const std::uint64_t target = relative(code.address + at, word, 0, 26);
      if (kJump.matches(word) && targets.contains(target)) {
        found.push_back({code.address + at, target});
      }
    }
    return found;
  }

  EmptyFrame empty_frame() const override { return {.dwarf_register = 31, .offset = 0}; }
};

}  // namespace

const Isa& arm64_isa() {
  static const Arm64 kIsa;
  return kIsa;
}

}  // namespace infertrace
