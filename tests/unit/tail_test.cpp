#include "analysis/tail/tail.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/sequences.h"
#include "base/clock.h"

namespace infertrace {
namespace {

using testing::HasSubstr;

Call call_of(std::int64_t duration_ms, ThreadTimes times) {
  times.on_cpu_ns *= kMillisecond;
  times.run_queue_ns *= kMillisecond;
  return {.begin = {.batch = 1}, .duration_ns = duration_ms * kMillisecond, .times = times};
}

OperatorTable operators_of(std::int64_t matmul_ms, std::int64_t sort_ms) {
  static const std::string kMatMul = "MatMul";
  static const std::string kSort = "Sort";
  return {.operators = {{1, {{.name = &kMatMul, .self_ns = matmul_ms * kMillisecond}}},
                        {2, {{.name = &kSort, .self_ns = sort_ms * kMillisecond}}}}};
}

// Two of these among 198 that take 10 ms on a CPU.
Tail tail_of(const Call& slow, const OperatorTable& operators = {}) {
  CallBands bands;
  const OperatorTable usual = operators_of(9, 1);
  for (int index = 0; index < 200; ++index) {
    index < 2 ? bands.add(slow, &operators) : bands.add(call_of(10, {10}), &usual);
  }
  return explain_tail(bands);
}

TEST(Tail, AnOperatorIsBlamedOnlyIfItsShareHasGrown) {
  const Tail tail = tail_of(call_of(50, {50}), operators_of(9, 41));
  EXPECT_EQ(tail.cause, TailCause::Operator);
  EXPECT_EQ(tail.text, "slowest 1%: +40.0ms, 100% of it in the operator Sort");
  EXPECT_EQ(tail_of(call_of(50, {50}), operators_of(45, 5)).cause, std::nullopt);
}

TEST(Tail, AnOperatorIsNotBlamedForAWaitForTheCpu) {
  EXPECT_EQ(tail_of(call_of(50, {10, 40}), operators_of(9, 41)).cause, TailCause::CpuContention);
}

TEST(Tail, NeitherALargerInputNorCompanyExplainsASleep) {
  Call slow = call_of(60, {12});
  slow.begin.batch = 64;
  slow.circumstances.others_tenths = 50;
  EXPECT_EQ(tail_of(slow).cause, TailCause::Blocking);
  slow.times = {.on_cpu_ns = slow.duration_ns};
  slow.circumstances.is_early = true;
  EXPECT_EQ(tail_of(slow).cause, TailCause::LargerInput);
}

TEST(Tail, MixedEvidenceNamesNoCause) {
  const Tail tail = tail_of(call_of(50, {20, 15}));
  EXPECT_EQ(tail.cause, std::nullopt);
  EXPECT_THAT(tail.text, HasSubstr("25% of it on a CPU, 38% waiting for one and 38% blocked; no one cause"));
}

TEST(Tail, MajorFaultsExplainABlockedThread) {
  EXPECT_EQ(tail_of(call_of(50, {.on_cpu_ns = 10, .major_faults = 20})).cause, TailCause::PageFaults);
  EXPECT_EQ(tail_of(call_of(5000, {.on_cpu_ns = 10, .major_faults = 1})).cause, TailCause::Blocking);
}

class SequencesTest : public testing::Test {
 protected:
  // A call that takes 10 ms.
  TokenCounts step(std::vector<TokenRun> runs) {
    Call call{.begin = {.time_ns = now_ns_, .runs = std::make_shared<std::vector<TokenRun>>(std::move(runs))},
              .duration_ns = 10 * kMillisecond};
    now_ns_ = call.end_ns();
    sequences_.add(call);
    return call.tokens;
  }
  void rest() { now_ns_ += kSecond / 2; }
  const std::vector<Generation>& finish() {
    sequences_.close_all();
    return done_;
  }

 private:
  std::int64_t now_ns_ = kSecond;
  std::vector<Generation> done_;
  Sequences sequences_{[this](const Generation& each) { done_.push_back(each); }};
};

TEST_F(SequencesTest, DraftTokensCountAsFarAsTheyHeld) {
  step({{1, 0, 0, 8, 1}});
  EXPECT_EQ(step({{1, 0, 8, 4, 4}}).decode, 4);
  EXPECT_EQ(step({{1, 0, 10, 4, 4}}).decode, 4);
  EXPECT_THAT(finish(), testing::ElementsAre(testing::Field(&Generation::later_tokens, 3)));
}

TEST_F(SequencesTest, ARequestThatGoesOnFromTheLastIsToldByThePauseBeforeIt) {
  step({{1, 0, 0, 8, 1}});
  step({{1, 0, 8, 1, 1}});
  step({{1, 0, 9, 1, 1}});
  rest();
  EXPECT_EQ(step({{1, 0, 10, 1, 1}}).prefill, 1);
  EXPECT_EQ(finish().size(), 2);
}

TEST_F(SequencesTest, AnEmbeddingThatSharesItsStartWithTheLastIsNoDecode) {
  step({{1, 0, 0, 8, 8}});
  EXPECT_EQ(step({{1, 0, 3, 5, 5}}).prefill, 5);
  EXPECT_THAT(finish(), testing::IsEmpty());
}

TEST_F(SequencesTest, OneThatWasUnderWayHasNoFirstTokenAndAnEmbeddingIsNone) {
  step({{1, 0, 30, 1, 1}, {1, 1, 0, 5, 5}});
  const TokenCounts counts = step({{1, 0, 31, 1, 1}, {1, 1, 0, 6, 6}});
  EXPECT_EQ(std::pair(counts.prefill, counts.decode), std::pair(6L, 1L));
  EXPECT_THAT(finish(), testing::ElementsAre(testing::Field(&Generation::prompt_tokens, 0)));
}

}  // namespace
}  // namespace infertrace
