#include <gmock/gmock.h>

#include <array>

#include "symbols/catalog.h"
#include "symbols/perf_map.h"
#include "symbols/probe_spec.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Expression, GivesAnOffsetForTheRegisterAndForEachLoad) {
  const Expression parsed = parse_expression("int32([[sp + 16] - 8] + 4)", Arch::X8664).value();
  EXPECT_EQ(parsed.origin, Origin::StackPointer);
  EXPECT_THAT(parsed.offsets, ElementsAre(16, -8, 4));
  EXPECT_EQ(parsed.bytes, 4);
}

TEST(Expression, KnowsHowManyArgumentRegistersThereAre) {
  EXPECT_FALSE(parse_expression("arg6", Arch::X8664));
  EXPECT_EQ(parse_expression("arg6", Arch::Arm64).value().argument, 6U);
}

TEST(Expression, RefusesWhatItCannotRead) {
  for (const char* text :
       {"", "rax", "[arg0", "arg0]", "[arg0+]", "[arg0]8", "[[[[[arg0]]]]]", "int32(arg0"}) {
    EXPECT_FALSE(parse_expression(text, Arch::X8664)) << text;
  }
}

std::string complaint_about(const std::string& probe_lines) {
  const auto runtime = parse_runtime(
      "name = 'x'\nlibraries.main = ['f']\n[[probe]]\nname = 'f'\nlocate = [{symbol = 'f'}]\n" + probe_lines,
      "x.toml");
  return runtime ? "" : runtime.error().message;
}

TEST(Catalog, NamesTheLineAndTheProblem) {
  EXPECT_EQ(complaint_about("role = 'inference'"), "");
  EXPECT_THAT(complaint_about("role = "), HasSubstr("x.toml:6: "));
  EXPECT_THAT(complaint_about(""), HasSubstr("x.toml:3: 'role' is missing"));
  EXPECT_THAT(complaint_about("role = 'run'"), HasSubstr("x.toml:6: 'run' is not one of"));
  EXPECT_THAT(complaint_about("role = 'load'"), HasSubstr("needs a 'handle'"));
  EXPECT_THAT(complaint_about("role = 'inference'\nentry.size = 'arg0'"),
              HasSubstr("x.toml:7: unknown key 'size'"));
  EXPECT_THAT(complaint_about("role = 'inference'\nentry.items = 'ret'"), HasSubstr("only under 'exit'"));
  EXPECT_THAT(complaint_about("role = 'inference'\nexit.items = 'ret'"),
              HasSubstr("expected one of: result"));
  EXPECT_THAT(complaint_about("role = 'inference'\nexit.result = 'ret'"), HasSubstr("go together"));
  EXPECT_THAT(complaint_about("role = 'inference'\nlibrary = 'other'"), HasSubstr("[libraries]"));
}

TEST(Maps, KeepsPathsWholeAndSkipsTheRest) {
  const auto mappings = parse_maps(
      "1000-2000 r-xp 00003000 08:01 12      /a b/lib.so (deleted)\n"
      "3000-4000 rw-s 00000000 00:0e 13      anon_inode:[io_uring]\n"
      "5000-6000 rw-p 00000000 00:00 0       [anon:a/b]\n"
      "garbage /x\n");
  ASSERT_EQ(mappings.size(), 1U);
  EXPECT_EQ(mappings[0].path, "/a b/lib.so");
  EXPECT_EQ(mappings[0].offset, 0x3000U);
  EXPECT_TRUE(mappings[0].executable);
}

TEST(ProbeSpec, MatchesAFileWithOrWithoutItsVersion) {
  const MappedFile file{.path = "/lib/libllama.so.0.0.1"};
  for (const char* text : {"libllama:f", "libllama.so:f", "libllama.so.0.0.1:f", "/lib/libllama*:f"}) {
    EXPECT_TRUE(ProbeSpec::parse(text).value().matches_file(file)) << text;
  }
  EXPECT_FALSE(ProbeSpec::parse("libll:f").value().matches_file(file));
}

TEST(ProbeSpec, MatchesAWholeNameWithoutItsSignature) {
  const auto matches = [](const std::string& glob, const char* symbol) {
    return ProbeSpec::parse("lib:" + glob).value().matches_symbol(symbol);
  };
  EXPECT_TRUE(matches("a::f<int>", "_ZN1a1fIiEEvT_"));
  EXPECT_TRUE(matches("a::operator()", "_ZNK1aclEi"));
  EXPECT_TRUE(matches("a::operator[]", "_ZN1aixEi"));
  EXPECT_TRUE(matches("(anonymous namespace)::f", "_ZN12_GLOBAL__N_11fEv"));
  EXPECT_TRUE(matches("a::f", "_ZN1a1fIiEEvT_"));
  EXPECT_TRUE(matches("a::name", "_ZN1a4nameB5cxx11Ev"));
  EXPECT_FALSE(matches("load", "load_impl"));
}

TEST(PerfMap, ALaterLineReplacesWhatItOverlaps) {
  const PerfMap map =
      PerfMap::parse(
          "0x1000 0x100 old one\n1200 10 kept\nnonsense\n1080 100 long new.one(int)\n2000 10 unfini")
          .value();
  EXPECT_EQ(map.name_at(0x1000), nullptr);
  EXPECT_EQ(*map.name_at(0x1080), "long new.one(int)");
  EXPECT_EQ(*map.name_at(0x120f), "kept");
  EXPECT_EQ(map.name_at(0x1210), nullptr);
  EXPECT_EQ(map.name_at(0x2000), nullptr);
}

TEST(JavaPattern, SplitsGlobsAndRegexesIntoClassAndMethod) {
  const auto parts = [](const char* text) {
    const auto pattern = parse_java_pattern(text);
    return pattern ? pattern->classes + " " + pattern->methods : "refused";
  };
  EXPECT_EQ(parts("a.B$C.run*"), R"(a\.B\$C run.*)");
  EXPECT_EQ(parts(R"(/a\..*/./get.+/)"), R"(a\..* get.+)");
  EXPECT_EQ(parts("/a.*/.run"), "a.* run");
  EXPECT_EQ(parts(R"(/a\.B\.(x|y)/)"), R"(a\.B (x|y))");
  for (const char* text : {"", "B", "B.", ".run", "/run/", "/", "a.B.r\tun"}) {
    EXPECT_EQ(parts(text), "refused") << text;
  }
}

TEST(X8664, ProbesOnlyWhatEveryKernelHandles) {
  const std::vector<std::uint8_t> code = {0xf3, 0x0f, 0x1e, 0xfa,  // endbr64
                                          0xc5, 0xf9, 0x6e, 0xc7,  // vmovd
                                          0xf0, 0xff, 0x07,        // lock inc
                                          0x3e, 0xff, 0xe0,        // notrack jmp
                                          0x55, 0xc3};             // push, ret
  std::vector<bool> probeable;
  for (const Instruction& each : x86_64_isa().decode({0, code})) {
    probeable.push_back(each.probeable);
  }
  EXPECT_THAT(probeable, ElementsAre(false, false, false, false, true, true));
}

TEST(Arm64, FindsJumpsReturnsAndAddresses) {
  const std::array<std::uint32_t, 7> words = {0xb0000010,   // adrp x16, +0x1000
                                              0xf9400a11,   // ldr x17, [x16, #16]
                                              0x91004210,   // add x16, x16, #16
                                              0xd61f0220,   // br x17
                                              0x17fffffc,   // b -16
                                              0xd65f03c0,   // ret
                                              0xd65f0bff};  // retaa
  const auto decoded =
      arm64_isa().decode({0x4000, {reinterpret_cast<const std::uint8_t*>(words.data()), sizeof words}});
  ASSERT_EQ(decoded.size(), words.size());
  EXPECT_EQ(decoded[3].flow, Flow::IndirectJump);
  EXPECT_EQ(decoded[3].reference, 0x5010U);
  EXPECT_EQ(decoded[4].target, 0x4000U);
  EXPECT_TRUE(decoded[5].flow == Flow::Return && decoded[5].probeable);
  EXPECT_TRUE(decoded[6].flow == Flow::Return && !decoded[6].probeable);
}

}  // namespace
}  // namespace infertrace
