#include "analysis/operator_table.h"

#include <algorithm>

#include "base/text.h"

namespace infertrace {
namespace {

// Ties go by name, since ids depend on the order of events.
bool takes_longer(const OperatorTimes& left, const OperatorTimes& right) {
  return std::tie(right.self_ns, *left.name) < std::tie(left.self_ns, *right.name);
}

std::vector<OperatorTimes> values_of(const std::map<NameId, OperatorTimes>& table) {
  std::vector<OperatorTimes> values;
  std::ranges::transform(table, std::back_inserter(values), [](const auto& each) { return each.second; });
  return values;
}

}  // namespace

void OperatorTimes::merge(const OperatorTimes& other) {
  name = other.name;
  calls += other.calls;
  worker_calls += other.worker_calls;
  lower_bounds += other.lower_bounds;
  total_ns += other.total_ns;
  self_ns += other.self_ns;
  probes_ns += other.probes_ns;
}

std::vector<OperatorTimes> OperatorStats::top_nodes() const {
  std::vector<OperatorTimes> top = values_of(nodes);
  std::ranges::sort(top, takes_longer);
  return top;
}

void OperatorTable::merge(const OperatorTable& other) {
  for (const auto& [id, stats] : other.operators) {
    OperatorStats& own = operators[id];
    own.times.merge(stats.times);
    for (const auto& [node, times] : stats.nodes) {
      own.nodes[node].merge(times);
    }
  }
  for (const auto& [path, times] : other.modules) {
    modules[path].merge(times);
  }
}

std::int64_t OperatorTable::self_ns() const {
  std::int64_t sum = 0;
  for (const auto& [id, stats] : operators) {
    sum += stats.times.self_ns;
  }
  return sum;
}

std::vector<const OperatorStats*> OperatorTable::top_operators() const {
  std::vector<const OperatorStats*> top;
  std::ranges::transform(operators, std::back_inserter(top), [](const auto& each) { return &each.second; });
  std::ranges::sort(top, takes_longer, &OperatorStats::times);
  return top;
}

std::vector<OperatorTimes> OperatorTable::module_tree() const {
  std::vector<OperatorTimes> tree = values_of(modules);
  std::ranges::sort(tree, {}, [](const OperatorTimes& each) { return split(*each.name, '/'); });
  return tree;
}

}  // namespace infertrace
