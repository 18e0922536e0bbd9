// Puts the summaries, and the calls that the user asked for, through a format.
#pragma once

#include <memory>
#include <utility>

#include "analysis/call_selection.h"
#include "analysis/summarizer.h"
#include "sinks/format.h"

namespace infertrace {

class Output {
 public:
  virtual ~Output() = default;
  virtual void begin() {}
  // Whether text that can be done without should be.
  virtual bool is_behind() const { return false; }
  virtual void write(std::string_view text) = 0;
  virtual void warn(const Warning& warning) = 0;
};

struct PresentOptions {
  CallSelection calls;
  bool needs_every_summary = false;
  bool repeats_warnings = false;  // the format has no room for their messages
};

class Presenter final : public Reporter {
 public:
  Presenter(PresentOptions options, std::unique_ptr<Format> format, Output& output)
      : options_(options), format_(std::move(format)), output_(output) {}

  void start(const RunInfo& run) override;
  void call(const Call& call) override;
  void gpu(const GpuActivity& activity) override;
  void note(const Note& note) override;
  void checkpoint(const Checkpoint& checkpoint) override { output_.write(format_->checkpoint(checkpoint)); }
  void summary(const Summary& summary) override;

  // Calls that were left out because the output was behind, since this was last asked.
  std::uint64_t take_dropped() { return std::exchange(dropped_, 0); }

 private:
  bool is_selected(SpanId lot, std::int64_t duration_ns) const;
  void warn(const Warning& warning);

  PresentOptions options_;
  std::unique_ptr<Format> format_;
  Output& output_;
  std::optional<std::uint64_t> run_id_;
  WarningList warned_;
  std::uint64_t dropped_ = 0;
};

}  // namespace infertrace
