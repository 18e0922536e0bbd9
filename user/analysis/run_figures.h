// What a comparison needs to know of one run: the calls of each model and operator, in consecutive blocks.
#pragma once

#include <map>

#include "analysis/summarizer.h"

namespace infertrace {

struct FigureKey {
  std::string runtime;  // empty for a function of the user's
  std::string model;
  std::string operation;  // empty for the model itself
  std::string path;

  auto operator<=>(const FigureKey&) const = default;
};

struct Block {
  Histogram latency_ns;
  std::uint64_t errors = 0;
  std::int64_t observed_ns = 0;

  std::uint64_t calls() const { return latency_ns.count() + errors; }
  void merge(const Block& other);
};

// Keeps 8 to 16 blocks of equally many calls, once there are that many.
struct BlockSeries {
  std::vector<Block> full;
  Block filling;
  std::uint64_t calls_per_block = 1;
  std::int64_t last_ns = 0;
  bool is_placeholder = false;
  bool is_complete = true;  // its times are

  void add(const Call& call, std::int64_t observed_ns);
};

class RunFigures final : public Reporter {
 public:
  void start(const RunInfo& run) override { unobserved_ns_ = run.monotonic_ns; }
  void call(const Call& call) override;
  void note(const Note& /*note*/) override {}
  void checkpoint(const Checkpoint& checkpoint) override;
  void summary(const Summary& summary) override;

  std::map<FigureKey, BlockSeries> series;
  std::int64_t observed_ns = 0;
  std::optional<std::string> shortfall;
  std::vector<Warning> warnings;

 private:
  std::map<std::tuple<const ModelDefined*, const std::string*, Timing>, BlockSeries*> known_;
  std::int64_t unobserved_ns_ = 0;  // taken from a time, it leaves the time observed until then
};

}  // namespace infertrace
