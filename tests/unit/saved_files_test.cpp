// Catalogs and files of options, as editors save them.
#include <gmock/gmock.h>

#include "base/text.h"
#include "cli/raw_options.h"
#include "tests/unit/support/memory_file.h"

namespace infertrace {
namespace {

struct Saving {
  std::string name;
  std::string start;
  std::string line_end;
  std::string end;
};

class SavedFiles : public testing::TestWithParam<Saving> {
 public:
  static std::string saved(const std::vector<std::string>& lines) {
    return GetParam().start + join(lines, GetParam().line_end) + GetParam().end;
  }
};

TEST_P(SavedFiles, ACatalogReadsLikeACleanOne) {
  const MemoryFile file(saved({"name = 'toy'", "# A comment", "[libraries]", "main = [", "'toy_run',", "]",
                               "", "[[probe]]", "name = 'run'", "role = 'inference'",
                               "locate = [{ symbol = 'toy_run' }]", "entry.items = \"int32(arg2)\""}));
  const auto catalog = load_catalog({file.path()});
  ASSERT_TRUE(catalog) << catalog.error().message;
  const Runtime& runtime = catalog->back();
  EXPECT_EQ(runtime.name, "toy");
  EXPECT_THAT(runtime.libraries.at("main"), testing::ElementsAre("toy_run"));
  ASSERT_EQ(runtime.probes.size(), 1U);
  EXPECT_EQ(runtime.probes[0].reads.captures.at(Field::Items).by_arch.at(kHostArch).argument, 2U);
}

TEST_P(SavedFiles, OptionsReadLikeCleanOnes) {
  const MemoryFile file(saved({"listen = \"127.0.0.1:9000\"", "# A comment", "", "runtime = ['a',", "'b']",
                               "no-yield = true", "max-series = 12"}));
  const auto options = parse_options({"serve", "--config", file.path()});
  ASSERT_TRUE(options) << options.error().message;
  EXPECT_EQ(options->listen, "127.0.0.1:9000");
  EXPECT_THAT(options->filter.runtimes, testing::ElementsAre("a", "b"));
  EXPECT_TRUE(options->no_yield);
  EXPECT_EQ(options->metric_limits.label_sets, 12U);
}

TEST_P(SavedFiles, AnErrorNamesTheSameLine) {
  const std::string text = saved({"name = 'toy'", "", "# A comment", "nmae = 1"});
  EXPECT_THAT(parse_runtime(text, "x.toml").error().message, testing::StartsWith("x.toml:4: unknown key"));
}

INSTANTIATE_TEST_SUITE_P(, SavedFiles,
                         testing::Values(Saving{"Clean", "", "\n", "\n"}, Saving{"Crlf", "", "\r\n", "\r\n"},
                                         Saving{"Bom", "\xef\xbb\xbf", "\n", "\n"},
                                         Saving{"TrailingSpaces", "", " \t \n", "  \n \n"},
                                         Saving{"NoLastNewline", "", "\n", ""},
                                         Saving{"AllAtOnce", "\xef\xbb\xbf", "  \r\n", " "}),
                         [](const auto& each) { return each.param.name; });

TEST(SavedEncodings, Utf16IsRefusedByName) {
  const std::string text(
      "\xff\xfe"
      "a\0=\0"
      "1\0",
      8);
  const MemoryFile file(text);
  for (const Error& error : {parse_runtime(text, "x.toml").error(), read_config(file.path()).error()}) {
    EXPECT_THAT(error.message, testing::HasSubstr("UTF-16"));
    EXPECT_EQ(error.hint, "save it as UTF-8");
  }
}

}  // namespace
}  // namespace infertrace
