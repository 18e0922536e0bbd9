#include "analysis/judgement.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

using Failure = std::optional<std::string>;

double value_of(Metric metric, const Stats& stats, const Summary& summary) {
  const Histogram& latency = stats.latency_ns;
  switch (metric) {
    case Metric::Min:
      return static_cast<double>(latency.min());
    case Metric::Mean:
      return static_cast<double>(latency.mean());
    case Metric::P50:
      return static_cast<double>(latency.percentile(50));
    case Metric::P90:
      return static_cast<double>(latency.percentile(90));
    case Metric::P99:
      return static_cast<double>(latency.percentile(99));
    case Metric::Max:
      return static_cast<double>(latency.max());
    case Metric::Errors:
      return static_cast<double>(stats.errors);
    case Metric::ErrorRate:
      return 100.0 * static_cast<double>(stats.errors) / static_cast<double>(stats.calls);
    case Metric::Inferences:
      return static_cast<double>(stats.calls);
    case Metric::Throughput:
      return summary.per_second(latency.count()).value_or(0);
    case Metric::Loads:
      return static_cast<double>(stats.loads);
    case Metric::LoadErrors:
      break;
  }
  return static_cast<double>(stats.load_errors);
}

bool counts_errors(const Rule& rule) {
  return rule.metric == Metric::Errors || rule.metric == Metric::ErrorRate;
}

// A model that was only loaded has no latency and no errors, and a function has no loads.
bool applies(const Rule& rule, const Row& row) {
  if (rule.metric == Metric::Loads || rule.metric == Metric::LoadErrors) {
    return row.model != nullptr && row.timing == Timing::Complete;
  }
  const Stats& stats = row.stats;
  return !(rule.is_latency() || counts_errors(rule)) || stats.calls + stats.in_flight + stats.warmup > 0;
}

Failure check(const Rule& rule, const Row& row, const Summary& summary) {
  const Stats& stats = row.stats;
  const std::uint64_t calls = rule.is_latency() ? stats.latency_ns.count() : stats.calls;
  if ((rule.is_latency() || counts_errors(rule)) && calls < calls_needed(rule.metric)) {
    return fmt::format("cannot be judged for {}: it has {}, and needs {}", row.name,
                       counted(calls, rule.is_latency() ? "successful call" : "call"),
                       calls_needed(rule.metric));
  }
  const double value = value_of(rule.metric, stats, summary);
  if (rule.holds_for(value)) {
    return fmt::format("holds for {}: {} is {}", row.name, name_of(rule.metric),
                       rule.is_latency()
                           ? format_duration(static_cast<std::int64_t>(value))
                           : fmt::format("{:.10g}{}", value, rule.metric == Metric::ErrorRate ? "%" : ""));
  }
  if ((rule.is_latency() && row.timing != Timing::Complete) ||
      (counts_errors(rule) && (stats.unknown_outcomes > 0 || row.timing == Timing::Submit))) {
    return fmt::format("cannot be judged for {}: the ends of some calls were not seen", row.name);
  }
  return std::nullopt;
}

// A limit on a worsening is passed only by a change that is clear of the noise.
Failure check(const Rule& rule, const Compared& model) {
  const auto change = std::ranges::find(model.changes, rule.metric, &Change::metric);
  if (!change->estimate) {
    return fmt::format("cannot be judged for {}: a run has too few calls", model.key.model);
  }
  const Estimate& estimate = *change->estimate;
  const bool limits_change = rule.is_upper_limit ? rule.threshold >= 0 : rule.threshold <= 0;
  if (!rule.holds_for(estimate.percent) || (limits_change && !estimate.is_clear())) {
    return std::nullopt;
  }
  return fmt::format("holds for {}: {} changed by {:+.1f}% ({:+.1f}% to {:+.1f}%)", model.key.model,
                     name_of(rule.metric), estimate.percent, estimate.low, estimate.high);
}

// `check_rows` gives a result for each row that a rule applies to.
template <typename CheckRows>
std::vector<std::string> judge_all(const std::vector<Rule>& rules, const Failure& shortfall,
                                   CheckRows check_rows) {
  std::vector<std::string> lines;
  for (const Rule& rule : rules) {
    std::vector<Failure> results = check_rows(rule);
    if (results.empty() || shortfall) {
      results.emplace_back("cannot be judged: " + shortfall.value_or("there is no call to judge it by"));
    }
    for (const Failure& failure : results) {
      if (failure) {
        lines.push_back(fmt::format("--fail-if '{}' {}", rule.text, *failure));
      }
    }
  }
  return lines;
}

}  // namespace

std::vector<std::string> judge(const std::vector<Rule>& rules, const Summary& by_model) {
  return judge_all(rules, by_model.shortfall(), [&](const Rule& rule) {
    std::vector<Failure> results;
    for (const auto* rows : {&by_model.models, &by_model.functions}) {
      for (const Row& row : *rows) {
        if (applies(rule, row)) {
          results.push_back(check(rule, row, by_model));
        }
      }
    }
    return results;
  });
}

std::vector<std::string> judge(const std::vector<Rule>& rules, const Comparison& comparison) {
  return judge_all(rules, comparison.shortfall, [&](const Rule& rule) {
    std::vector<Failure> results;
    for (const Compared& each : comparison.rows) {
      if (each.key.operation.empty()) {
        results.push_back(check(rule, each));
      }
    }
    for (const Unmatched& each : comparison.unmatched) {
      results.emplace_back(fmt::format("cannot be judged for {}: {}", each.key.model, each.reason));
    }
    return results;
  });
}

}  // namespace infertrace
