// Random programs on several threads. The model is each thread's real stack, which the pairer never sees.
#include <array>
#include <map>

#include "capture/call_pairer.h"
#include "tests/unit/support/property.h"

namespace infertrace {
namespace {

struct Fate {
  std::int64_t parent = 0;
  Ending how = Ending::Abandoned;
  std::int64_t end_ns = 0;

  bool operator==(const Fate&) const = default;
};

// A call is named by the time of its entry.
using Fates = std::map<std::int64_t, Fate>;

class FateListener final : public FrameListener {
 public:
  void opened(Frame& frame, const Frame* parent, const Record& /*entry*/) override {
    fates[frame.entry.time_ns].parent = parent != nullptr ? parent->entry.time_ns : 0;
  }
  void closed(const Frame& frame, const FrameEnd& end) override {
    Fate& fate = fates.at(frame.entry.time_ns);
    fate.how = end.how;
    fate.end_ns = end.time_ns;
    closings.push_back(frame.entry.time_ns);
  }

  Fates fates;
  std::vector<std::int64_t> closings;
};

class RandomProgram {
 public:
  enum Move : std::uint8_t { Enter, EnterToo, TailCall, Return, Throw, Moves };
  static constexpr int kThreads = 3;

  // Of a hundred records, that many are lost.
  explicit RandomProgram(int loss) : loss_(loss) { function_.exits.tail_targets.insert(function_.start); }

  void run() {
    for (int left = *rc::gen::inRange(0, 200); left > 0; --left) {
      const auto tid = static_cast<std::uint32_t>(pick(kThreads));
      const int move = stacks_.at(tid).empty() ? Enter : pick(Moves);
      if (move == Return) {
        leave(tid);
      } else if (move == Throw) {
        unwind(tid);
      } else {
        enter(tid, move == TailCall);
      }
    }
    pairer_.abandon_all();
  }

  Fates truth;
  FateListener seen;

 private:
  struct Open {
    std::int64_t call = 0;
    std::uint64_t sp = 0;
    std::uint64_t return_address = 0;
  };

  static int pick(int count) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, count)); }
  bool arrives() const { return loss_ == 0 || pick(100) >= loss_; }

  void enter(std::uint32_t tid, bool is_tail_call) {
    std::vector<Open>& stack = stacks_.at(tid);
    Open call = stack.empty() ? Open{.sp = (tid + 1ULL) << 32} : stack.back();
    truth[++now_ns_].parent = call.call;
    call.call = now_ns_;
    if (!is_tail_call) {
      call.sp -= 16 * (1 + pick(2));
      call.return_address = now_ns_;
    }
    stack.push_back(call);
    if (arrives()) {
      pairer_.enter({{.time_ns = now_ns_, .sp = call.sp, .link = call.return_address, .tid = tid}},
                    function_);
    }
  }

  void end_up_to(std::vector<Open>& stack, std::uint64_t sp, Ending how) {
    for (++now_ns_; !stack.empty() && stack.back().sp <= sp; stack.pop_back()) {
      truth[stack.back().call].how = how;
      truth[stack.back().call].end_ns = now_ns_;
    }
  }

  void leave(std::uint32_t tid) {
    const Open top = stacks_.at(tid).back();
    end_up_to(stacks_.at(tid), top.sp, Ending::Returned);
    const auto entry_ns = static_cast<std::uint64_t>(top.call);
    if (arrives()) {
      pairer_.leave(
          {{.time_ns = now_ns_, .sp = top.sp, .link = entry_ns, .tid = tid, .kind = IT_RECORD_RETURN}});
    }
  }

  void unwind(std::uint32_t tid) {
    std::vector<Open>& stack = stacks_.at(tid);
    const std::uint64_t exception = ++now_ns_;
    const std::uint64_t catch_sp = stack.at(pick(static_cast<int>(stack.size()))).sp;
    if (arrives()) {
      pairer_.thrown({.time_ns = now_ns_, .sp = stack.back().sp - 64, .link = exception, .tid = tid});
    }
    end_up_to(stack, catch_sp, Ending::Threw);
    if (arrives()) {
      pairer_.caught({.time_ns = now_ns_, .sp = catch_sp, .link = exception, .tid = tid});
    }
  }

  int loss_;
  FunctionPlan function_;
  CallPairer pairer_{seen};
  std::array<std::vector<Open>, kThreads> stacks_;
  std::int64_t now_ns_ = 0;
};

TEST(PairingProperty, EveryCallGetsItsParentItsEndAndItsOutcome) {
  EXPECT_TRUE(always_holds([] {
    RandomProgram program(0);
    program.run();
    RC_ASSERT(program.seen.closings.size() == program.truth.size());
    RC_ASSERT(program.seen.fates == program.truth);
  }));
}

TEST(PairingProperty, LostRecordsNeverGiveAReturnAWrongTimeNorEndACallTwice) {
  EXPECT_TRUE(always_holds([] {
    RandomProgram program(15);
    program.run();
    std::ranges::sort(program.seen.closings);
    RC_ASSERT(program.seen.closings.size() == program.seen.fates.size());
    RC_ASSERT(std::ranges::adjacent_find(program.seen.closings) == program.seen.closings.end());
    for (const auto& [call, fate] : program.seen.fates) {
      const Fate& real = program.truth.at(call);
      RC_ASSERT(fate.how != Ending::Returned || (real.how == fate.how && real.end_ns == fate.end_ns));
    }
  }));
}

}  // namespace
}  // namespace infertrace
