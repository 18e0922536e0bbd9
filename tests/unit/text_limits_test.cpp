// Text past the limits of docs/limits.md.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "capture/jvm/jvm_replies.h"
#include "cli/raw_options.h"
#include "symbols/perf_map.h"
#include "tests/unit/support/memory_file.h"
#include "tests/unit/support/repeated.h"

namespace infertrace {
namespace {

using testing::HasSubstr;

void expect_both_to_refuse(const std::string& toml, const std::string& reason) {
  const MemoryFile file(toml);
  EXPECT_THAT(load_catalog({file.path()}).error().message, HasSubstr(reason));
  EXPECT_THAT(read_config(file.path()).error().message, HasSubstr(reason));
}

TEST(TomlLimits, SizeAndDepthAreBounded) {
  expect_both_to_refuse(std::string((1U << 20) + 1, '\n'), "longer than the limit of 1048576 bytes");
  expect_both_to_refuse("\na" + repeated(".a", 400'000) + " = 1", ":2: the line has more than 128 dots");
  expect_both_to_refuse("a = " + std::string(100'000, '['), "maximum nested value depth");
}

TEST(TomlLimits, TheDeepestFileThatPassesFitsOnTheStack) {
  constexpr std::size_t kLevels = 127;
  const std::string line = "{a" + repeated(".a", 128) + " = [\n";
  const std::string toml = "a = " + repeated(line, kLevels) + repeated("]}", kLevels);
  EXPECT_THAT(parse_runtime(toml, "x.toml").error().message, HasSubstr("unknown key 'a'"));
}

std::string pattern_problem(const std::string& pattern) {
  const auto parsed = NamePattern::parse(pattern);
  return parsed ? "" : parsed.error().message;
}

TEST(PatternLimits, WhatTheEngineCannotBearIsRefused) {
  EXPECT_THAT(pattern_problem(std::string(100'000, '(')), HasSubstr("longer than 256 bytes"));
  EXPECT_THAT(pattern_problem("((a{255}){255}){255}"), HasSubstr("512 parts"));
  EXPECT_THAT(pattern_problem("a" + std::string(40, '+')), HasSubstr("512 parts"));
  EXPECT_THAT(pattern_problem(repeated("\\b", 40)), HasSubstr("8 anchors"));
  EXPECT_THAT(pattern_problem("(a*){9}"), HasSubstr("can be empty"));
  EXPECT_THAT(pattern_problem("(a)\\1"), HasSubstr("refers back"));
}

TEST(PatternLimits, OrdinaryPatternsPass) {
  for (const char* pattern :
       {"^(ab|c)+_([[:alpha:]]{1,64})$", "[]({^$]+\\{9999}", "(^|/)(x*)?([^/]*)$", "(a*b)*"}) {
    EXPECT_EQ(pattern_problem(pattern), "") << pattern;
  }
}

// Each further parameter is a template of the one before it, twice.
std::string doubling_name(std::size_t steps) {
  constexpr std::string_view kIds = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string name = "_Z1f1A1BIS_S_E";
  for (const char id : kIds.substr(0, steps)) {
    name += fmt::format("S0_IS{0}_S{0}_E", id);
  }
  return name;
}

TEST(DemangleLimits, ANameThatStandsForTooMuchStaysMangled) {
  EXPECT_EQ(demangle(doubling_name(1)), "f(A, B<A, A>, B<B<A, A>, B<A, A> >)");
  EXPECT_EQ(demangle(doubling_name(35)), doubling_name(35));
}

TEST(DemangleLimits, PacksAndNamesThatLookLikeThemAreKept) {
  EXPECT_EQ(demangle("_Z6spawnDIJicEEvDpOT_"), "void spawnD<int, char>(int&&, char&&)");
}

TEST(PerfMapLimits, LinesAreCounted) {
  EXPECT_THAT(PerfMap::parse(std::string(4'000'001, '\n')).error().message, HasSubstr("4000000 lines"));
}

TEST(JvmReplies, OneThatIsCutOffOrMissingIsNoSuccess) {
  EXPECT_EQ(attach_reply_text("jcmd", "0\nJDK").value(), "JDK");
  EXPECT_THAT(attach_reply_text("jcmd", "0\n" + std::string(kMaxAttachReplyBytes, 'x')).error().message,
              HasSubstr("longer than"));
  EXPECT_THAT(attach_reply_text("jcmd", "").error().message, HasSubstr("hung up"));
  EXPECT_LT(attach_reply_text("jcmd", "1\n" + std::string(100'000, 'x')).error().message.size(), 400U);
}

TEST(JvmReplies, TheReleaseComesFromItsOwnLine) {
  EXPECT_EQ(jdk_release("OpenJDK 64-Bit Server VM version 25+36\nJDK 25.0.1\n"), 25);
  EXPECT_EQ(jdk_release("JDK"), 0);
}

}  // namespace
}  // namespace infertrace
