#include "analysis/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/change_estimate.h"

namespace infertrace {
namespace {

struct Pair {
  Side before;
  Side after;
  bool is_placeholder = false;
  bool is_complete = true;
};

// The runtimes and names that stand for more than one file within a run.
std::set<FigureKey> shared_names(const Runs& before, const Runs& after) {
  std::set<FigureKey> shared;
  for (const Runs* runs : {&before, &after}) {
    for (const RunFigures& run : *runs) {
      std::map<FigureKey, std::string> paths;
      for (const auto& [key, series] : run.series) {
        if (paths.try_emplace({key.runtime, key.model}, key.path).first->second != key.path) {
          shared.insert({key.runtime, key.model});
        }
      }
    }
  }
  return shared;
}

// A model goes by its path where its name is shared. A placeholder takes part only under a name that an alias
// gives.
std::map<FigureKey, Pair> pair_up(const Runs& before, const Runs& after, const Aliases& aliases) {
  const std::set<FigureKey> shared = shared_names(before, after);
  std::map<FigureKey, Pair> pairs;
  for (const Runs* runs : {&before, &after}) {
    for (const RunFigures& run : *runs) {
      for (const auto& [own_key, series] : run.series) {
        const bool by_path = shared.contains({own_key.runtime, own_key.model}) && !own_key.path.empty();
        FigureKey key{own_key.runtime, by_path ? own_key.path : own_key.model, own_key.operation};
        const auto alias = std::ranges::find_if(aliases, [&](const auto& each) {
          return (runs == &before ? each.first : each.second) == key.model;
        });
        key.model = alias != aliases.end() ? alias->second : key.model;
        Pair& pair = pairs[key];
        pair.is_complete &= series.is_complete;
        pair.is_placeholder |= series.is_placeholder && alias == aliases.end();
        (runs == &before ? pair.before : pair.after).push_back({&series, run.observed_ns});
      }
    }
  }
  return pairs;
}

// An alias may also lead from one runtime to another, which then gives the row its own.
void join_across_runtimes(std::map<FigureKey, Pair>& pairs, const Aliases& aliases) {
  for (auto& [key, pair] : pairs) {
    const bool is_aliased =
        std::ranges::any_of(aliases, [&](const auto& each) { return each.second == key.model; });
    for (auto other = pairs.begin(); is_aliased && pair.before.empty() && other != pairs.end(); ++other) {
      if (other->second.after.empty() && other->first.model == key.model &&
          other->first.operation == key.operation) {
        pair.before = std::exchange(other->second.before, {});
      }
    }
  }
  std::erase_if(pairs,
                [](const auto& each) { return each.second.before.empty() && each.second.after.empty(); });
}

std::optional<std::string> why_unmatched(const Pair& pair) {
  if (!pair.is_complete) {
    return "the ends of its calls were not seen";
  }
  if (pair.is_placeholder) {
    return "it is a placeholder, which may stand for another model in each run; pair it with --alias";
  }
  if (pair.before.empty() || pair.after.empty()) {
    return fmt::format("it ran only {}; --alias OLD=NEW pairs two names",
                       pair.before.empty() ? "after" : "before");
  }
  return std::nullopt;
}

void add_warnings(const Runs& runs, std::string_view side, Comparison& comparison) {
  WarningList warnings;
  for (const RunFigures& run : runs) {
    comparison.shortfall = comparison.shortfall ? comparison.shortfall : run.shortfall;
    for (const Warning& each : run.warnings) {
      warnings.add({each.code, fmt::format("{}: {}", side, each.message)});
    }
  }
  comparison.warnings.insert(comparison.warnings.end(), warnings.all().begin(), warnings.all().end());
}

}  // namespace

Comparison compare(const Runs& before, const Runs& after, const Aliases& aliases) {
  Comparison comparison{.runs_before = before.size(), .runs_after = after.size()};
  std::map<FigureKey, Pair> pairs = pair_up(before, after, aliases);
  join_across_runtimes(pairs, aliases);
  const auto operators =
      std::ranges::count_if(pairs, [](const auto& each) { return !each.first.operation.empty(); });
  const auto models = std::ssize(pairs) - operators;
  for (const auto& [key, pair] : pairs) {
    if (const auto reason = why_unmatched(pair)) {
      if (key.operation.empty()) {
        comparison.unmatched.push_back({key, *reason});
      }
      continue;
    }
    const FigureKey model{key.runtime, key.model};
    if (key != model && (!pairs.contains(model) || why_unmatched(pairs.at(model)))) {
      continue;
    }
    if (key == model && (pair.before.size() < before.size() || pair.after.size() < after.size())) {
      comparison.warnings.push_back(
          {"model_in_some_runs",
           key.model + ": some runs have no call of it, and are left out of its figures"});
    }
    // The more rows there are, the likelier that noise alone moves one of them.
    const double confidence =
        1 - ((1 - Comparison::kConfidence) / static_cast<double>(key.operation.empty() ? models : operators));
    Compared& row = comparison.rows.emplace_back(Compared{key});
    for (const Metric metric : {Metric::P50, Metric::P99, Metric::Throughput, Metric::Errors}) {
      row.changes.push_back(estimate_change(metric, pair.before, pair.after, confidence));
    }
  }
  for (const auto& alias : aliases) {
    if (std::ranges::none_of(pairs, [&](const auto& each) { return each.first.model == alias.second; })) {
      comparison.warnings.push_back(
          {"alias_unmatched", fmt::format("--alias {}={} matches no model", alias.first, alias.second)});
    }
  }
  if (pairs.empty()) {
    comparison.warnings.push_back({"no_calls", "neither side has a call to compare"});
  } else if (before.size() == 1 && after.size() == 1) {
    comparison.warnings.push_back(
        {"single_runs",
         "with one run a side the intervals cover only the noise within a run. Runs differ by more than that "
         "(memory layout, clock speed, neighbours), so a change may not be real; compare folders of five "
         "runs each"});
  }
  add_warnings(before, "before", comparison);
  add_warnings(after, "after", comparison);
  return comparison;
}

Verdict Change::verdict() const {
  if (!estimate || !estimate->is_clear()) {
    return estimate ? Verdict::Unclear : Verdict::TooFewCalls;
  }
  return (estimate->percent > 0) == (metric == Metric::Throughput) ? Verdict::Better : Verdict::Worse;
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"no_clear_change", "better", "worse", "too_few_calls"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

}  // namespace infertrace
