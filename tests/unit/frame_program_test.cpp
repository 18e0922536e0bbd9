// What the instructions of .eh_frame say about the stack.
#include "symbols/frame_program.h"

#include <dwarf.h>
#include <gmock/gmock.h>

namespace infertrace {
namespace {

using testing::ElementsAre;

constexpr std::uint8_t kRsp = 7;
constexpr std::uint8_t kRbp = 6;
constexpr std::uint8_t kOneByteOn = DW_CFA_advance_loc | 1;

std::vector<std::uint64_t> changes_of(const std::vector<std::uint8_t>& instructions) {
  const std::vector<std::uint8_t> common = {DW_CFA_def_cfa, kRsp, 8, DW_CFA_offset | 16, 1};
  return find_stack_changes({common, 1, -8}, instructions, x86_64_isa().empty_frame());
}

TEST(FrameProgram, FollowsAFrameThroughAnEarlyReturn) {
  EXPECT_THAT(changes_of({kOneByteOn, DW_CFA_def_cfa_offset, 16, kOneByteOn, DW_CFA_def_cfa_register, kRbp,
                          DW_CFA_advance_loc2, 0, 1, DW_CFA_remember_state, DW_CFA_def_cfa_sf, kRsp, 0x7f,
                          kOneByteOn, DW_CFA_restore_state}),
              ElementsAre(1, 258, 259));
}

TEST(FrameProgram, AColdPartStartsWithTheStackInUse) {
  EXPECT_THAT(changes_of({DW_CFA_def_cfa_offset, 0x80, 1}), ElementsAre(0));
  EXPECT_THAT(changes_of({DW_CFA_def_cfa_expression, 1, DW_OP_lit0}), ElementsAre(0));
}

TEST(FrameProgram, AnyRegisterMayHaveARule) {
  EXPECT_THAT(changes_of({DW_CFA_undefined, 0xff, 0xff, 0xff, 0x7f, kOneByteOn, DW_CFA_def_cfa_offset, 16}),
              ElementsAre(1));
}

TEST(FrameProgram, NothingIsKnownFromABrokenInstructionOn) {
  const std::vector<std::uint8_t> too_deep(65, DW_CFA_remember_state);
  for (std::vector<std::uint8_t> code :
       {too_deep, {DW_CFA_restore_state}, {DW_CFA_high_user}, {DW_CFA_def_cfa}}) {
    code.insert(code.begin(), {DW_CFA_def_cfa_offset, 16, kOneByteOn});
    EXPECT_THAT(changes_of(code), ElementsAre(0, 1));
  }
}

}  // namespace
}  // namespace infertrace
