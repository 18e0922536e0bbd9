#include "analysis/stats_table.h"

#include <algorithm>
#include <utility>

namespace infertrace {
namespace {

constexpr std::size_t kMaxCells = 20000;
constexpr std::size_t kMaxPools = 500;
constexpr ProcessId kFirstPool = ProcessId{1} << 63;

Labels labels_for(const Grouping& grouping, const ProcessDefined* process) {
  if (process == nullptr || grouping.by == GroupBy::Model) {
    return {};
  }
  Labels labels = grouping.by == GroupBy::Host ? Labels() : process->labels;
  if (grouping.by == GroupBy::Host || grouping.several_hosts) {
    labels["host"] = process->host;
  }
  return labels;
}

// Ties go by what the rows say, since ids differ between a run and its replay.
bool comes_first(const Row& left, const Row& right) {
  const auto key = [](const Row& row) {
    static const ModelDefined kNone;
    const ModelDefined& model = row.model != nullptr ? *row.model : kNone;
    return std::tuple_cat(
        std::tuple(-row.stats.latency_ns.sum()),
        std::tie(row.name, model.runtime, model.path, row.pid, row.timing, row.placement, row.labels));
  };
  return key(left) < key(right);
}

void add_processes(Row& row, const ProcessDefined* process, std::size_t count) {
  const bool first = std::exchange(row.process_count, row.process_count + count) == 0;
  row.pid =
      first && process != nullptr && process->id < kFirstPool ? std::optional(process->pid) : std::nullopt;
  row.process = process != nullptr && (first || row.process == process->name) ? std::optional(process->name)
                                                                              : std::nullopt;
}

}  // namespace

Stats& StatsTable::stats_for(const Call& call) {
  Key key{.process = call.begin.process};
  const std::string* name = call.name;
  if (call.model != nullptr) {
    key.model = call.model->id;
    name = &call.model->name;
  } else if (call.is_detail()) {
    key.name = call.begin.runtime;
    key.placement = call.begin.placement;
    name = call.runtime;
  } else {
    key.name = call.begin.name;
  }
  if (call.begin.kind == SpanKind::Inference || call.begin.kind == SpanKind::Custom) {
    key.timing = call.timing;
  }
  return stats_at(key, call.process, call.model, name);
}

void StatsTable::add(const Generation& generation) {
  const ModelDefined* model = generation.model;
  stats_at({generation.process->id, model->id}, generation.process, model, &model->name)
      .tokens.add(generation);
}

void StatsTable::add(const GpuActivity& activity) {
  if (const ModelDefined* model = activity.model) {
    stats_at({activity.process->id, model->id}, activity.process, model, &model->name).add(activity);
  }
  const std::pair key(activity.process->id,
                      activity.has_device() ? std::optional(activity.device) : std::nullopt);
  if (devices_.size() >= kMaxCells && !devices_.contains(key)) {
    overflowed_ = true;
  } else if (activity.kind != GpuKind::Inference) {
    devices_.try_emplace(key, activity.process, key.second).first->second.add(activity);
  }
}

std::shared_ptr<const ProcessDefined> StatsTable::pool_for(const ProcessDefined& process) {
  std::pair key(process.name, process.labels);
  if (pools_.size() >= kMaxPools && !pools_.contains(key)) {
    overflowed_ = true;
    return nullptr;
  }
  auto& pool = pools_[key];
  if (!pool) {
    pool = std::make_shared<ProcessDefined>(kFirstPool + pools_.size(), 0, process.name, process.labels,
                                            process.host);
  }
  return pool;
}

void StatsTable::pool(ProcessId process) {
  for (auto each = cells_.lower_bound({process}); each != cells_.end() && each->first.process == process;) {
    auto node = cells_.extract(each++);
    node.mapped().process = pool_for(*node.mapped().process);
    node.key().process = node.mapped().process ? node.mapped().process->id : 0;
    if (const auto added = cells_.insert(std::move(node)); !added.inserted) {
      added.position->second.stats.merge(added.node.mapped().stats);
      ++added.position->second.processes;
    }
  }
}

std::vector<DeviceRow> StatsTable::devices() const {
  std::vector<DeviceRow> rows;
  std::ranges::transform(devices_, std::back_inserter(rows), [](const auto& each) { return each.second; });
  return rows;
}

Stats& StatsTable::stats_at(Key key, const std::shared_ptr<const ProcessDefined>& process,
                            const ModelDefined* model, const std::string* name) {
  if (const auto known = cells_.find(key); known != cells_.end()) {
    return known->second.stats;
  }
  Cell cell{process, model, name};
  if (cells_.size() >= kMaxCells) {
    overflowed_ = true;
    key.process = 0;
    cell.process = nullptr;
  }
  return cells_.try_emplace(key, std::move(cell)).first->second.stats;
}

std::vector<Row> StatsTable::rows(const Grouping& grouping) const {
  std::map<std::pair<Key, Labels>, Row> groups;
  for (const auto& [key, cell] : cells_) {
    if (!grouping.pids.empty() && !(cell.process && grouping.pids.contains(cell.process->pid))) {
      continue;
    }
    Key group = key;
    group.process = grouping.by == GroupBy::Process ? key.process : 0;
    const Labels labels = labels_for(grouping, cell.process.get());
    Row& row = groups[{group, labels}];
    add_processes(row, cell.process.get(), cell.processes);
    row.labels = labels;
    row.model = cell.model;
    row.name = *cell.name;
    row.timing = key.timing;
    row.placement = key.placement;
    row.stats.merge(cell.stats);
  }
  std::vector<Row> rows;
  rows.reserve(groups.size());
  for (auto& [group, row] : groups) {
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, comes_first);
  return rows;
}

}  // namespace infertrace
