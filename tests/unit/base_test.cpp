#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "model/model_name.h"

namespace infertrace {
namespace {

TEST(Duration, ReadsEachUnitAndABareNumber) {
  EXPECT_EQ(parse_duration("500ms").value(), 500 * kMillisecond);
  EXPECT_EQ(parse_duration("1.5s").value(), 1500 * kMillisecond);
  EXPECT_EQ(parse_duration("2m").value(), 120 * kSecond);
  EXPECT_EQ(parse_duration("1h").value(), 3600 * kSecond);
  EXPECT_EQ(parse_duration("7").value(), 7 * kSecond);
}

TEST(Duration, RefusesWhatIsNotOne) {
  for (const char* text : {"", "s", "-1s", "1x", "1 s", "1e3", "nan", "inf", "1m30s", "99999999999h"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Duration, IsShownInThreeDigits) {
  EXPECT_EQ(format_duration(999), "999ns");
  EXPECT_EQ(format_duration(1250), "1.25us");
  EXPECT_EQ(format_duration(99'990), "100us");
  EXPECT_EQ(format_duration(999'600), "1.00ms");
  EXPECT_EQ(format_duration(1200 * kSecond), "20.0m");
}

TEST(Text, EscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xff\xe4"), "\\xff\\xe4");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
  EXPECT_EQ(printable("modèle-模型"), "modèle-模型");
}

TEST(Text, ShortensToTheWidthWithoutSplittingACharacter) {
  EXPECT_EQ(shorten("abcdefghijkl", 9), "abc...jkl");
  for (std::size_t width = 0; width < 20; ++width) {
    const std::string cut = shorten("模型模型模型模型x", width);
    EXPECT_LE(display_width(cut), width);
    EXPECT_EQ(printable(cut), cut);
  }
}

TEST(ModelName, AddsParentFoldersOnlyToGenericNames) {
  EXPECT_EQ(model_name("/models/resnet50.onnx"), "resnet50.onnx");
  EXPECT_EQ(model_name("/models/bert/model.onnx"), "bert/model.onnx");
  EXPECT_EQ(model_name("/models/bert/3/model.onnx"), "bert/3/model.onnx");
  EXPECT_EQ(model_name("/m/llama/ggml-model-q4_0.gguf"), "llama/ggml-model-q4_0.gguf");
  EXPECT_EQ(model_name("/model.onnx"), "model.onnx");
}

}  // namespace
}  // namespace infertrace
