#include "analysis/change_estimate.h"

#include <algorithm>
#include <cmath>

#include "analysis/statistics.h"
#include "base/clock.h"

namespace infertrace {
namespace {

// Of a percentile's logarithm, from the width of a histogram's bucket.
constexpr double kRoundingVariance = 0.0045 * 0.0045;
constexpr std::size_t kFewestBlocks = 8;

// Times and rates are compared by their logarithms, since runs differ by a factor and not by an amount.
std::optional<double> figure(Metric metric, const Block& block) {
  if (metric == Metric::Errors) {
    return 100.0 * static_cast<double>(block.errors) / static_cast<double>(block.calls());
  }
  const Histogram& latency = block.latency_ns;
  if (latency.count() == 0) {
    return std::nullopt;
  }
  if (metric == Metric::Throughput) {
    return std::log(static_cast<double>(latency.count()) * kSecond /
                    static_cast<double>(block.observed_ns + 1));
  }
  return std::log(
      static_cast<double>(std::max<std::int64_t>(latency.percentile(metric == Metric::P50 ? 50 : 99), 1)));
}

Block whole_of(const RunSample& run) {
  Block whole = run.series->filling;
  for (const Block& block : run.series->full) {
    whole.merge(block);
  }
  whole.observed_ns = run.observed_ns;
  return whole;
}

struct Figures {
  std::vector<double> of_runs;
  double calls = 0;
  bool has_enough = true;

  double mean() const { return of_runs.size() > 1 ? jackknife_mean(of_runs).value : of_runs.front(); }
};

Figures figures_of(Metric metric, const Side& side) {
  Figures figures;
  for (const RunSample& run : side) {
    const Block whole = whole_of(run);
    const auto value = figure(metric, whole);
    figures.calls += static_cast<double>(whole.calls());
    figures.has_enough &= metric == Metric::Errors || whole.latency_ns.count() >= calls_needed(metric);
    if (value) {
      figures.of_runs.push_back(*value);
    }
  }
  return figures;
}

// A lone run is taken to vary as the other side's runs do. Failing that, only its own blocks show any spread.
std::optional<Uncertain> uncertain_of(Metric metric, const Side& side, const Figures& own,
                                      const Figures& other) {
  if (own.of_runs.size() > 1) {
    return jackknife_mean(own.of_runs);
  }
  if (other.of_runs.size() > 1) {
    const Uncertain theirs = jackknife_mean(other.of_runs);
    return Uncertain{own.mean(), theirs.variance * static_cast<double>(other.of_runs.size()), theirs.degrees};
  }
  std::vector<double> of_blocks;
  for (const Block& block : side.front().series->full) {
    if (const auto value = figure(metric, block)) {
      of_blocks.push_back(*value);
    }
  }
  if (of_blocks.size() < kFewestBlocks) {
    return std::nullopt;
  }
  Uncertain spread = jackknife_mean(of_blocks);
  spread.value = own.mean();
  return spread;
}

}  // namespace

Change estimate_change(Metric metric, const Side& before, const Side& after, double confidence) {
  const Figures old_figures = figures_of(metric, before);
  const Figures new_figures = figures_of(metric, after);
  const auto shown = [&](const Figures& figures) -> std::optional<double> {
    if (figures.of_runs.empty()) {
      return std::nullopt;
    }
    return metric == Metric::Errors ? figures.mean() : std::exp(figures.mean());
  };
  Change change{metric, shown(old_figures), shown(new_figures)};
  if (!old_figures.has_enough || !new_figures.has_enough) {
    return change;
  }
  const auto old_value = uncertain_of(metric, before, old_figures, new_figures);
  const auto new_value = uncertain_of(metric, after, new_figures, old_figures);
  if (!old_value || !new_value) {
    return change;
  }
  Uncertain gap = difference(*new_value, *old_value);
  if ((before.size() == 1) != (after.size() == 1)) {
    gap.degrees = old_value->degrees;
  }
  // Runs that happen to agree exactly still leave the doubt of counting, or of rounding.
  const auto counting = [](double percent, double calls) {
    const double doubted = std::clamp(percent, 25 / calls, 100 - (25 / calls));
    return doubted * (100 - doubted) / calls;
  };
  gap.variance =
      std::max(gap.variance, metric == Metric::Errors ? counting(old_value->value, old_figures.calls) +
                                                            counting(new_value->value, new_figures.calls)
                                                      : kRoundingVariance);
  const double margin = student_t(confidence, gap.degrees) * std::sqrt(gap.variance);
  const auto percent = [&](double value) {
    return metric == Metric::Errors ? value : 100 * std::expm1(std::min(value, 20.0));
  };
  change.estimate = {percent(gap.value), percent(gap.value - margin), percent(gap.value + margin)};
  return change;
}

}  // namespace infertrace
