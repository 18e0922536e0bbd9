// Sums up calls and puts them through an output format, whose text is checked.
#pragma once

#include "sinks/presenter.h"

namespace infertrace::fuzz {

class CheckedOutput final : public Output {
 public:
  // Any byte chooses a format, a grouping, a warm-up and whether summaries reset.
  explicit CheckedOutput(std::uint8_t choices);

  CallSink& sink() { return summarizer_; }
  void finish();

  void write(std::string_view text) override { text_ += text; }
  void warn(const Warning& /*warning*/) override {}

 private:
  enum class Kind : std::uint8_t { Table, Json, Csv, Html, Perfetto };

  std::unique_ptr<Format> make_format() const;

  Kind kind_;
  SummaryOptions options_;
  std::string text_;
  Presenter presenter_;
  Summarizer summarizer_;
};

}  // namespace infertrace::fuzz
