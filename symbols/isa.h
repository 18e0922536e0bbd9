// All that the rest of infertrace knows about an instruction set. Addresses are ELF virtual addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace infertrace {

enum class Arch : std::uint8_t { X8664, Arm64 };

#if defined(__x86_64__)
constexpr Arch kHostArch = Arch::X8664;
#elif defined(__aarch64__)
constexpr Arch kHostArch = Arch::Arm64;
#else
#error "infertrace supports x86-64 and arm64"
#endif

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool contains(std::uint64_t address) const { return address >= start && address < end; }
  std::uint64_t size() const { return end - start; }
  auto operator<=>(const AddressRange&) const = default;
};

struct Code {
  std::uint64_t address = 0;
  std::span<const std::uint8_t> bytes;
};

enum class Flow : std::uint8_t { Next, Call, Return, Jump, ConditionalJump, IndirectJump, SwitchJump };

// How to work out at run time whether a jump is taken, and where to. Registers are byte offsets into the
// kernel's saved registers.
struct JumpOperand {
  std::optional<std::uint8_t> condition;  // an x86 condition code
  std::optional<std::uint16_t> base;
  std::optional<std::uint16_t> index;
  std::uint8_t scale = 0;
  std::int32_t displacement = 0;
  bool in_memory = false;
};

// A value in terms of the registers at an earlier point: `base` plus `offset`, or the word at that address.
struct Derived {
  bool is_known = false;
  std::optional<std::uint16_t> base;  // as in JumpOperand
  std::int32_t offset = 0;
  bool in_memory = false;
  bool is_narrow = false;  // only its low 32 bits

  bool operator==(const Derived&) const = default;
};

// What some instructions without a branch come to.
struct Effect {
  Derived stack_pointer;
  Derived result;
  bool keeps_arguments = false;  // and the registers that a callee preserves
  bool writes_stack = false;
  bool writes_elsewhere = false;
};

struct Instruction {
  std::uint64_t address = 0;
  std::uint8_t length = 0;
  Flow flow = Flow::Next;
  // On the allow-list of instructions that every supported kernel steps or emulates correctly.
  bool probeable = false;
  // Leaves the stack pointer and the argument registers as they were, so an entry probe may follow it.
  bool keeps_arguments = false;
  // The kernel carries it out itself. Any other it single-steps, which makes a probe several times as costly.
  bool emulated = false;
  bool reads_canary = false;            // the stack protector's
  std::optional<std::uint64_t> target;  // of a direct jump or call
  // The address that it computes or reads. For an indirect jump, the slot that holds the destination.
  std::optional<std::uint64_t> reference;
  std::optional<std::uint64_t> constant;  // that it stores, which in a fixed executable may be an address
  JumpOperand jump;
};

// A place found by a quick scan, which may lie inside another instruction. Decode before trusting it.
struct Candidate {
  std::uint64_t address = 0;
  std::uint64_t target = 0;
};

// Where .eh_frame puts the canonical frame address while nothing is on the stack.
struct EmptyFrame {
  unsigned dwarf_register = 0;
  std::int64_t offset = 0;
};

class Isa {
 public:
  virtual ~Isa() = default;

  // Stops early at bytes that are not an instruction of ordinary user code.
  virtual std::vector<Instruction> decode(Code code) const = 0;
  // Places that may compute an address within `targets`.
  virtual std::vector<Candidate> scan_references(Code code, AddressRange targets) const = 0;
  // Places that may jump into `targets` from afar.
  virtual std::vector<Candidate> scan_jumps(Code code, AddressRange targets) const = 0;
  virtual EmptyFrame empty_frame() const = 0;
  // Empty if an instruction could take long, or the stack pointer cannot be followed.
  virtual std::optional<Effect> summarize(Code /*code*/) const { return std::nullopt; }
};

const Isa& x86_64_isa();
const Isa& arm64_isa();

}  // namespace infertrace
