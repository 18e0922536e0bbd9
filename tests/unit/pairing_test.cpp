// Orders of records that a live target produces too rarely to test with one.
#include <gmock/gmock.h>

#include "capture/call_pairer.h"

namespace infertrace {
namespace {

using testing::ElementsAre;
using testing::Pair;

class Pairing : public testing::Test, public FrameListener {
 public:
  void opened(Frame& /*frame*/, const Frame* parent, const Record& /*entry*/) override {
    parents.push_back(parent != nullptr ? parent->entry.time_ns : 0);
  }
  void closed(const Frame& frame, const FrameEnd& end) override {
    ends.emplace_back(frame.entry.time_ns, end.how);
  }

  // A call is named by the time of its entry.
  bool enter(std::int64_t time_ns, std::uint64_t sp) {
    return pairer.enter({{.time_ns = time_ns, .sp = sp, .tid = 1}}, function);
  }
  void leave(std::uint64_t entry_ns, std::uint64_t sp) {
    pairer.leave({{.sp = sp, .link = entry_ns, .tid = 1, .kind = IT_RECORD_RETURN}});
  }

  FunctionPlan function;
  CallPairer pairer{*this};
  std::vector<std::int64_t> parents;
  std::vector<std::pair<std::int64_t, Ending>> ends;
};

TEST_F(Pairing, AnExitNeverEndsAnEarlierCallWhoseOwnWasLost) {
  enter(1, 0x1000);
  leave(2, 0x1000);
  EXPECT_THAT(ends, ElementsAre(Pair(1, Ending::Abandoned)));
}

TEST_F(Pairing, ACallLeftByLongjmpStopsBeingAParent) {
  enter(1, 0x1000);
  enter(2, 0x2000);
  leave(2, 0x2000);
  enter(3, 0x800);
  EXPECT_THAT(parents, ElementsAre(0, 0, 0));
}

TEST_F(Pairing, ACallOnADistantStackHasNoParent) {
  enter(1, 0x7000'0000);
  enter(2, 0x1000);
  enter(3, 0x800);
  EXPECT_THAT(parents, ElementsAre(0, 0, 2));
}

TEST_F(Pairing, ADestructorThatReusesAnUnwoundFrameShowsThatItThrew) {
  enter(1, 0x1000);
  pairer.thrown({.time_ns = 2, .sp = 0x800, .link = 77, .tid = 1});
  enter(3, 0x1000);
  leave(3, 0x1000);
  pairer.caught({.time_ns = 4, .sp = 0x2000, .link = 77, .tid = 1});
  EXPECT_THAT(ends, ElementsAre(Pair(1, Ending::Threw), Pair(3, Ending::Returned)));
}

TEST_F(Pairing, OpenCallsAreBounded) {
  for (std::uint64_t call = 1; call <= IT_MAX_OPEN_CALLS; ++call) {
    ASSERT_TRUE(enter(1, call * 16));
  }
  EXPECT_FALSE(enter(1, 8));
}

}  // namespace
}  // namespace infertrace
