// The figures of a trace so far, ready to be printed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/call.h"
#include "analysis/gpu/gpu_stats.h"
#include "analysis/histogram.h"
#include "analysis/longest_calls.h"
#include "analysis/tail/call_bands.h"
#include "analysis/token_stats.h"

namespace infertrace {

enum class GroupBy : std::uint8_t { Process, Model, Container, Host };

struct Caller {
  const StackDefined* stack = nullptr;
  std::uint64_t calls = 0;
};

struct Stats {
  std::uint64_t calls = 0;  // errors included
  std::uint64_t errors = 0;
  std::uint64_t unknown_outcomes = 0;
  std::uint64_t thinned = 0;  // calls whose operators were not probed
  std::uint64_t in_flight = 0;
  LongestCalls oldest;       // of those, each with its age as its duration
  std::uint64_t warmup = 0;  // inferences that are in no other figure
  std::map<StackId, Caller> callers;
  OperatorTable operators;
  std::optional<ModelGpu> gpu;
  // These cover the calls that did not fail, so that fast failures don't flatter them.
  Histogram latency_ns;
  CallBands bands;
  LongestCalls slowest;
  TokenStats tokens;
  std::uint64_t batched_calls = 0;  // those whose batch size is known
  std::int64_t items = 0;
  std::int64_t largest_batch = 0;
  std::optional<std::vector<std::int64_t>> latest_shape;
  std::int64_t latest_shape_ns = 0;
  std::uint64_t split_calls = 0;  // those in Java whose engine's part is known
  std::int64_t engine_ns = 0;
  std::int64_t java_ns = 0;

  std::uint64_t loads = 0;  // errors included
  std::uint64_t load_errors = 0;
  Histogram load_ns;  // of successful loads that were seen from their start

  // With the operators that ran for it, if any did.
  void add(const Call& call, const OperatorTable* inner = nullptr);
  void add(const GpuActivity& activity);
  void add_running(Call call, std::int64_t now_ns);
  void merge(const Stats& other);

  std::uint64_t unknown_batches() const { return latency_ns.count() - batched_calls; }
  std::vector<Caller> top_callers(std::size_t count) const;
  double detail_fraction() const {
    return calls > 0 ? 1 - (static_cast<double>(thinned) / static_cast<double>(calls)) : 1;
  }
  std::optional<double> mean_batch() const;
  // Unknown unless every successful call's batch size is known.
  std::optional<std::int64_t> known_items() const;
};

// One model, one --probe function, or the operators of one runtime that are no inference's, in one process or
// in several.
struct Row {
  std::optional<std::int32_t> pid;     // empty if it covers several
  std::optional<std::string> process;  // empty if their names differ
  std::size_t process_count = 0;
  Labels labels;
  const ModelDefined* model = nullptr;  // null for the other two
  std::optional<Placement> placement;   // set for operators
  std::string name;
  Timing timing = Timing::Complete;
  Stats stats;
};

struct GapTotals {
  std::uint64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t longest_ns = 0;
  std::vector<Gap> latest;

  void add(const Gap& gap);
};

struct Summary {
  bool final = false;
  std::int64_t start_ns = 0;
  std::int64_t elapsed_ns = 0;
  std::int64_t observed_ns = 0;  // the part of it during which the probes were in place
  std::vector<Row> models;
  std::vector<Row> functions;
  std::vector<Row> other_operators;
  std::vector<DeviceRow> devices;
  std::map<LossCause, std::uint64_t> lost;
  GapTotals gaps;
  Overhead overhead;
  std::vector<Warning> warnings;

  bool has_warning(std::string_view code) const;
  std::uint64_t lost_events() const;
  // Why the figures lack calls that they should have, if they do.
  std::optional<std::string> shortfall() const;
  std::optional<double> per_second(std::optional<std::int64_t> count) const;
};

}  // namespace infertrace
