#include "tests/fuzz/checked_outputs.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/fuzz/fuzz_targets.h"

namespace infertrace::fuzz {
namespace {

constexpr unsigned kFormats = 5;

SummaryOptions summary_options(unsigned choices) {
  constexpr unsigned kGroupings = static_cast<unsigned>(GroupBy::Host) + 1;
  const unsigned rest = choices / kGroupings;
  return {.by = static_cast<GroupBy>(choices % kGroupings), .warmup = rest % 2, .reset = rest / 2 % 2 == 1};
}

}  // namespace

CheckedOutput::CheckedOutput(std::uint8_t choices)
    : kind_(static_cast<Kind>(choices % kFormats)),
      options_(summary_options(choices / kFormats)),
      presenter_({.calls = {.enabled = true}}, make_format(), *this),
      summarizer_(options_, presenter_) {}

std::unique_ptr<Format> CheckedOutput::make_format() const {
  switch (kind_) {
    case Kind::Table:
      return make_table_format({.width = [] { return 100; }, .by = options_.by});
    case Kind::Json:
      return make_json_format();
    case Kind::Csv:
      return make_csv_format(options_.reset);
    case Kind::Html:
      return make_html_format();
    case Kind::Perfetto:
      break;
  }
  return make_perfetto_format();
}

void CheckedOutput::finish() {
  summarizer_.finish();
  for (const std::string_view line : split(text_, '\n')) {
    check(kind_ != Kind::Json || nlohmann::json::accept(line), "each line is JSON");
    check(kind_ != Kind::Table || printable(line) == line, "a table is safe for a terminal");
  }
  check(kind_ != Kind::Html || text_.find("<x") == std::string::npos, "a name cannot open a tag");
}

}  // namespace infertrace::fuzz
