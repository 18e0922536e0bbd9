#include "symbols/frame_program.h"

#include <dwarf.h>

#include <optional>

#include "symbols/dwarf_reader.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxRememberedStates = 64;
constexpr std::uint8_t kOperandBits = 0x3f;

class FrameMachine {
 public:
  FrameMachine(const FrameCommon& common, EmptyFrame empty) : common_(common), empty_(empty) {}

  bool run(std::span<const std::uint8_t> instructions) {
    for (DwarfReader in(instructions); in.has_more();) {
      if (!step(in) || in.is_cut_short()) {
        return false;
      }
    }
    return true;
  }

  std::vector<std::uint64_t> finish(bool is_understood) {
    note(is_understood && is_in_use());
    return std::move(changes_);
  }

 private:
  struct Rule {
    std::optional<std::uint64_t> base;
    std::uint64_t offset = 0;
    bool is_expression = false;
  };

  bool is_in_use() const {
    return rule_.is_expression || (rule_.base && (rule_.base != empty_.dwarf_register ||
                                                  static_cast<std::int64_t>(rule_.offset) != empty_.offset));
  }

  void note(bool in_use) {
    if (in_use != (changes_.size() % 2 == 1)) {
      changes_.push_back(location_);
    }
  }

  bool advance(std::uint64_t units) {
    note(is_in_use());
    std::uint64_t next = 0;
    if (__builtin_mul_overflow(units, common_.code_factor, &next) ||
        __builtin_add_overflow(next, location_, &next)) {
      return false;
    }
    location_ = next;
    return true;
  }

  bool step(DwarfReader& in) {
    const auto opcode = static_cast<std::uint8_t>(in.fixed(1));
    switch (opcode > kOperandBits ? opcode & ~kOperandBits : opcode) {
      case DW_CFA_advance_loc:
        return advance(opcode & kOperandBits);
      case DW_CFA_advance_loc1:
        return advance(in.fixed(1));
      case DW_CFA_advance_loc2:
        return advance(in.fixed(2));
      case DW_CFA_advance_loc4:
        return advance(in.fixed(4));
      case DW_CFA_def_cfa:
        rule_ = {.base = in.unsigned_leb(), .offset = in.unsigned_leb()};
        return true;
      case DW_CFA_def_cfa_sf:
        rule_ = {.base = in.unsigned_leb(), .offset = in.signed_leb() * common_.data_factor};
        return true;
      case DW_CFA_def_cfa_register:
        rule_ = {.base = in.unsigned_leb(), .offset = rule_.offset};
        return true;
      case DW_CFA_def_cfa_offset:
        rule_.offset = in.unsigned_leb();
        return true;
      case DW_CFA_def_cfa_offset_sf:
        rule_.offset = in.signed_leb() * common_.data_factor;
        return true;
      case DW_CFA_def_cfa_expression:
        in.take(in.unsigned_leb());
        rule_.is_expression = true;
        return true;
      case DW_CFA_remember_state:
        remembered_.push_back(rule_);
        return remembered_.size() <= kMaxRememberedStates;
      case DW_CFA_restore_state:
        return restore();
      default:
        return skip(opcode, in);
    }
  }

  bool restore() {
    if (remembered_.empty()) {
      return false;
    }
    rule_ = remembered_.back();
    remembered_.pop_back();
    return true;
  }

  // The rules of the other registers.
  static bool skip(std::uint8_t opcode, DwarfReader& in) {
    switch (opcode > kOperandBits ? opcode & ~kOperandBits : opcode) {
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        in.unsigned_leb();
        in.take(in.unsigned_leb());
        return true;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf:
      case DW_CFA_GNU_negative_offset_extended:
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        in.unsigned_leb();
        [[fallthrough]];
      case DW_CFA_offset:
      case DW_CFA_restore_extended:
      case DW_CFA_undefined:
      case DW_CFA_same_value:
      case DW_CFA_GNU_args_size:
        in.unsigned_leb();
        [[fallthrough]];
      case DW_CFA_restore:
      case DW_CFA_nop:
      case DW_CFA_AARCH64_negate_ra_state:
        return true;
      default:
        return false;
    }
  }

  const FrameCommon& common_;
  EmptyFrame empty_;
  std::uint64_t location_ = 0;
  Rule rule_;
  std::vector<Rule> remembered_;
  std::vector<std::uint64_t> changes_;
};

}  // namespace

std::vector<std::uint64_t> find_stack_changes(const FrameCommon& common,
                                              std::span<const std::uint8_t> instructions, EmptyFrame empty) {
  FrameMachine machine(common, empty);
  return machine.finish(machine.run(common.instructions) && machine.run(instructions));
}

}  // namespace infertrace
