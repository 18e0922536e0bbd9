#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/analyzer.h"
#include "analysis/statistics.h"
#include "analysis/summarizer.h"
#include "sinks/perfetto/lanes.h"

namespace infertrace {
namespace {

TEST(Histogram, PercentilesAreNearestRankWithinOnePercentAlsoAfterAMerge) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> exponent(0, 12);
  std::vector<std::int64_t> values;
  Histogram whole;
  Histogram part;
  for (int index = 0; index < 1000; ++index) {
    values.push_back(std::llround(std::pow(10, exponent(random))));
    (index % 3 == 0 ? whole : part).add(values.back());
  }
  whole.merge(part);
  std::ranges::sort(values);
  for (unsigned percent = 1; percent <= 100; ++percent) {
    const auto exact = static_cast<double>(values[(percent * 10) - 1]);
    EXPECT_NEAR(static_cast<double>(whole.percentile(percent)), exact, exact * 0.008) << percent;
  }
  EXPECT_EQ(whole.min(), values.front());
  EXPECT_EQ(whole.max(), values.back());
}

TEST(Statistics, StudentsQuantilesAreThoseOfTheTables) {
  EXPECT_NEAR(student_t(0.95, 1), 12.706, 0.01);
  EXPECT_NEAR(student_t(0.99, 4), 4.604, 0.01);
  EXPECT_NEAR(student_t(0.999, 8), 5.041, 0.01);
  EXPECT_NEAR(student_t(0.99, 1000), 2.581, 0.01);
}

TEST(Lanes, KeepOnlyProperlyNestedSlicesTogether) {
  Lanes lanes;
  for (std::int64_t start_ns = 10; start_ns < 50000; start_ns += 10) {
    ASSERT_EQ(lanes.place({start_ns, start_ns + 5, 1}), 0U);
  }
  EXPECT_EQ(lanes.place({5, 60000}), 0U);
  EXPECT_EQ(lanes.place({5, 60001}), 1U);
  EXPECT_EQ(lanes.place({59000, 61000}), 2U);
  EXPECT_EQ(lanes.place({60000, 62000}), 0U);
  EXPECT_EQ(lanes.place({61999, 63000}), 1U);
}

class Analysis : public testing::Test, public Reporter {
 public:
  void start(const RunInfo& /*run*/) override {}
  void call(const Call& /*call*/) override {}
  void note(const Note& /*note*/) override {}
  void checkpoint(const Checkpoint& /*checkpoint*/) override {}
  void summary(const Summary& summary) override { result = summary; }

  void start(GroupBy by) {
    summarizer = std::make_unique<Summarizer>(SummaryOptions{.by = by}, *this);
    analyzer = std::make_unique<Analyzer>(AnalysisOptions{.has_enough = [] { return false; }}, *summarizer);
    analyzer->accept(Control{Action::Start, 0});
    analyzer->accept(ModelDefined{1, "runtime", "net", "/net", ModelSource::Load});
    analyzer->accept(NameDefined{1, "run"});
    add_process(1, {});
  }
  void add_process(ProcessId id, const Labels& labels) {
    analyzer->accept(ProcessDefined{id, static_cast<std::int32_t>(id), "server", labels});
  }
  void begin(SpanBegin span) {
    span.process = std::max<ProcessId>(span.process, 1);
    span.name = 1;
    span.model = span.kind == SpanKind::Custom ? 0 : std::max<ModelId>(span.model, 1);
    analyzer->accept(span);
  }
  void infer(const SpanBegin& span, std::int64_t duration_ns, Outcome outcome = Outcome::Ok) {
    begin(span);
    analyzer->accept(SpanEnd{span.id, duration_ns, outcome});
  }
  const Summary& finish() {
    analyzer->accept(Control{Action::Stop, 1000});
    summarizer->finish();
    return result;
  }

  std::unique_ptr<Summarizer> summarizer;
  std::unique_ptr<Analyzer> analyzer;
  Summary result;
};

TEST_F(Analysis, FailuresCountButDoNotFlatterTheLatency) {
  start(GroupBy::Process);
  infer({.id = 1, .batch = 4}, 100);
  infer({.id = 2, .batch = 50}, 1, Outcome::Error);
  const Stats& stats = finish().models.at(0).stats;
  EXPECT_EQ(stats.calls, 2U);
  EXPECT_EQ(stats.errors, 1U);
  EXPECT_EQ(stats.latency_ns.min(), 100);
  EXPECT_EQ(stats.known_items(), 4);
}

TEST_F(Analysis, AWrapperTakesItsInnerLayersBatchThroughACustomFunction) {
  start(GroupBy::Process);
  begin({.id = 1});
  begin({.id = 2, .parent = 1, .kind = SpanKind::Custom});
  infer({.id = 3, .parent = 2, .batch = 8}, 10);
  analyzer->accept(SpanEnd{2, 20});
  analyzer->accept(SpanEnd{1, 30});
  const Stats& stats = finish().models.at(0).stats;
  EXPECT_EQ(stats.calls, 1U);
  EXPECT_EQ(stats.latency_ns.sum(), 30);
  EXPECT_EQ(stats.known_items(), 8);
}

TEST_F(Analysis, AnotherModelRunFromInsideOneIsCounted) {
  start(GroupBy::Process);
  analyzer->accept(ModelDefined{2, "runtime", "inner", "/inner", ModelSource::Load});
  begin({.id = 1, .batch = 1});
  infer({.id = 2, .parent = 1, .model = 2, .batch = 1}, 10);
  analyzer->accept(SpanEnd{1, 30});
  ASSERT_EQ(finish().models.size(), 2U);
  EXPECT_EQ(result.models[1].stats.calls, 1U);
}

TEST_F(Analysis, CallsUnderOneThatNeverEndsAreReported) {
  start(GroupBy::Process);
  begin({.id = 1});
  infer({.id = 2, .parent = 1}, 10);
  infer({.id = 3, .parent = 1}, 10);
  EXPECT_EQ(finish().warnings.at(0).code, "inside_open_call");
  analyzer->accept(SpanDropped{1});
  EXPECT_EQ(finish().lost.at(LossCause::Unfinished), 3U);
}

TEST_F(Analysis, AWindowTakesTheCallsThatBeginInIt) {
  start(GroupBy::Process);
  begin({.id = 1, .time_ns = 90, .batch = 1});
  analyzer->accept(Control{Action::Pause, 100});
  infer({.id = 2, .time_ns = 110, .batch = 1}, 120);
  analyzer->accept(SpanEnd{1, 300});
  const Stats& stats = finish().models.at(0).stats;
  EXPECT_EQ(stats.latency_ns.sum(), 210);
  EXPECT_EQ(std::pair(result.observed_ns, result.elapsed_ns), std::pair(100L, 1000L));
}

TEST_F(Analysis, OneUnknownBatchMakesTheItemCountUnknown) {
  start(GroupBy::Process);
  infer({.id = 1, .batch = 4}, 100);
  infer({.id = 2}, 100);
  EXPECT_EQ(finish().models.at(0).stats.known_items(), std::nullopt);
  EXPECT_EQ(result.warnings.at(0).code, "batch_unknown");
}

TEST_F(Analysis, ProcessesOfOneContainerShareARow) {
  start(GroupBy::Container);
  add_process(2, {{"container", "abc"}});
  add_process(3, {{"container", "abc"}});
  for (const ProcessId process : {1, 2, 3}) {
    infer({.id = process, .process = process, .batch = 1}, 100);
  }
  ASSERT_EQ(finish().models.size(), 2U);
  EXPECT_EQ(result.models[0].labels.at("container"), "abc");
  EXPECT_EQ(result.models[0].stats.calls, 2U);
  EXPECT_EQ(result.models[0].pid, std::nullopt);
  EXPECT_EQ(result.models[1].pid, 1);
}

TEST_F(Analysis, AFloodOfProcessesIsBoundedAndStillCounted) {
  constexpr ProcessId kProcesses = 25000;
  start(GroupBy::Process);
  for (ProcessId process = 1; process <= kProcesses; ++process) {
    add_process(process, {});
    infer({.id = process, .process = process, .batch = 1}, 100);
    analyzer->accept(ProcessEnded{process});
  }
  std::uint64_t calls = 0;
  for (const Row& row : finish().models) {
    calls += row.stats.calls;
  }
  EXPECT_EQ(calls, kProcesses);
  EXPECT_LT(result.models.size(), kProcesses);
  EXPECT_EQ(result.warnings.at(0).code, "too_many_rows");
}

}  // namespace
}  // namespace infertrace
