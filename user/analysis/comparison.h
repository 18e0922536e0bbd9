// Compares two sets of runs, so that noise is not taken for a change.
#pragma once

#include <list>
#include <map>

#include "analysis/rule.h"
#include "analysis/run_figures.h"

namespace infertrace {

// A change and its confidence interval: in per cent, or for errors in percentage points of the calls.
struct Estimate {
  double percent = 0;
  double low = 0;
  double high = 0;

  bool is_clear() const { return low > 0 || high < 0; }
};

enum class Verdict : std::uint8_t { Unclear, Better, Worse, TooFewCalls };

struct Change {
  Metric metric = Metric::P50;
  // Nanoseconds, successful calls a second, or per cent of the calls.
  std::optional<double> before;
  std::optional<double> after;
  std::optional<Estimate> estimate;

  Verdict verdict() const;
};

struct Compared {
  FigureKey key;  // as it is afterwards
  std::vector<Change> changes;
};

struct Unmatched {
  FigureKey key;
  std::string reason;
};

struct Comparison {
  static constexpr double kConfidence = 0.99;

  std::size_t runs_before = 0;
  std::size_t runs_after = 0;
  std::vector<Compared> rows;  // each model before its operators
  std::vector<Unmatched> unmatched;
  std::vector<Warning> warnings;
  std::optional<std::string> shortfall;
};

using Runs = std::list<RunFigures>;
using Aliases = std::map<std::string, std::string>;  // from a model's name before to its name after

Comparison compare(const Runs& before, const Runs& after, const Aliases& aliases);

std::string_view name_of(Verdict verdict);

}  // namespace infertrace
