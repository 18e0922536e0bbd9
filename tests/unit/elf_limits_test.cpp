// Files past the limits of docs/limits.md, which are too large for the fuzzers to reach.
#include <gmock/gmock.h>

#include "symbols/exit_finder.h"
#include "tests/unit/support/memory_file.h"
#include "tests/unit/support/repeated.h"
#include "tests/unit/support/tiny_elf.h"

namespace infertrace {
namespace {

using testing::HasSubstr;

constexpr off_t kTerabyte = 1LL << 40;

std::string refusal_of(TinyElf builder, off_t sparse_size = 0) {
  const MemoryFile file(std::move(builder).finish(), sparse_size);
  const auto binary = Binary::open(file.mapped());
  return binary ? "" : binary.error().message;
}

TinyElf with_headers(const Elf64_Shdr& header, std::size_t count) {
  TinyElf builder(Arch::X8664);
  for (std::size_t index = 0; index < count; ++index) {
    builder.add_header(header);
  }
  return builder;
}

TEST(ElfLimits, SectionsAreCounted) {
  EXPECT_EQ(refusal_of(with_headers({.sh_type = SHT_NOBITS}, 9997)), "");
  EXPECT_THAT(refusal_of(with_headers({.sh_type = SHT_NOBITS}, 9998)), HasSubstr("more than 10000 sections"));
}

TEST(ElfLimits, ASparseFileCannotClaimAnySize) {
  EXPECT_THAT(refusal_of(with_headers({.sh_type = SHT_RELA, .sh_size = 600U << 20}, 2), kTerabyte),
              HasSubstr("more than 1 GB of tables"));
  const Elf64_Shdr data{.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_size = 5ULL << 30};
  EXPECT_EQ(refusal_of(with_headers(data, 1), kTerabyte), "");
  EXPECT_THAT(refusal_of(with_headers(data, 2), kTerabyte), HasSubstr("more than 8 GB of code and data"));
}

TEST(ElfLimits, ManyHeadersCannotDescribeTheSameBytes) {
  EXPECT_THAT(refusal_of(with_headers({.sh_type = SHT_SYMTAB, .sh_size = 2400}, 100)), HasSubstr("damaged"));
}

TEST(ElfLimits, AStringTableIsPlainAndEnded) {
  EXPECT_THAT(refusal_of(with_headers({.sh_type = SHT_STRTAB, .sh_size = SELFMAG}, 1)), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of(with_headers({.sh_type = SHT_STRTAB, .sh_flags = SHF_COMPRESSED}, 1)),
              HasSubstr("damaged"));
}

TEST(ElfLimits, NamesCountEachTimeThatTheyAreUsed) {
  const std::string name = "lib.so";
  ElfTotals totals(name);
  EXPECT_TRUE(totals.add_name(1U << 30));
  EXPECT_THAT(totals.add_name(1).error().message, HasSubstr("more than 1 GB of symbol names"));
}

class CodeLimits : public testing::Test {
 public:
  Binary& load(std::string_view code) {
    TinyElf builder(Arch::X8664);
    function = builder.add_code(code);
    file.emplace(std::move(builder).finish());
    space.emplace(std::vector{file->mapped()});
    return *space->binary(space->files().front()).value();
  }

  AddressRange function;
  std::optional<MemoryFile> file;
  std::optional<AddressSpace> space;
};

TEST_F(CodeLimits, AHugeFunctionIsNotDecoded) {
  Binary& binary = load(std::string(kMaxFunctionBytes + 1, '\x90'));
  EXPECT_THAT(find_entry(binary, function, {}).error().message, HasSubstr("longer than 4 MB"));
}

TEST_F(CodeLimits, TheSameCodeCannotBeSearchedWithoutEnd) {
  Binary& binary = load(std::string(kMaxFunctionBytes, '\x06'));
  for (int round = 0; round < 32; ++round) {
    ASSERT_THAT(binary.decode(function).error().message, HasSubstr("do not decode"));
  }
  EXPECT_THAT(binary.decode(function).error().message, HasSubstr("128 MB"));
}

// The last return could give way to its jump, if that were still searched for loops.
TEST_F(CodeLimits, ReturnsStayWhereTheyAreOnceTheSearchesForLoopsAreUsedUp) {
  const auto early_returns = [this](std::size_t loops) {
    const std::string loop_then_return = "\x75\xfe\xc3";
    const std::string jump_over_return = "\x74\x01\xc3";
    Binary& binary = load("\x55" + repeated(loop_then_return, loops) + jump_over_return + "\x0f\x0b");
    const Exits exits =
        find_exits(*space, binary, function, find_entry(binary, function, {}).value(), {}).value();
    EXPECT_EQ(exits.returns.size() + exits.early_returns, loops + 1);
    return exits.early_returns;
  };
  EXPECT_EQ(early_returns(63), 1U);
  EXPECT_EQ(early_returns(64), 0U);
}

}  // namespace
}  // namespace infertrace
