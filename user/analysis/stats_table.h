// Running figures for each process and model or function, and their grouping into rows.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace infertrace {

struct Grouping {
  GroupBy by = GroupBy::Process;
  bool several_hosts = false;
  std::set<std::int32_t> pids;  // empty for all
};

class StatsTable {
 public:
  Stats& stats_for(const Call& call);
  void add(const GpuActivity& activity);
  void add(const Generation& generation);
  // From now on the figures of a process that has ended count together with those of others like it.
  void pool(ProcessId process);
  std::vector<DeviceRow> devices() const;

  // Busiest first.
  std::vector<Row> rows(const Grouping& grouping) const;
  // Whether so many processes came and went that the later ones share their rows.
  bool overflowed() const { return overflowed_; }

 private:
  struct Key {
    ProcessId process = 0;
    ModelId model = 0;
    NameId name = 0;  // of a function, or of the runtime of operators that have no model
    Timing timing = Timing::Complete;
    std::optional<Placement> placement;

    auto operator<=>(const Key&) const = default;
  };
  struct Cell {
    std::shared_ptr<const ProcessDefined> process;  // null after an overflow
    const ModelDefined* model = nullptr;
    const std::string* name = nullptr;
    Stats stats;
    std::size_t processes = 1;
  };
  // Stands for processes of one name and one set of labels, and has no pid.
  std::shared_ptr<const ProcessDefined> pool_for(const ProcessDefined& process);

  Stats& stats_at(Key key, const std::shared_ptr<const ProcessDefined>& process, const ModelDefined* model,
                  const std::string* name);

  std::map<Key, Cell> cells_;
  std::map<std::pair<ProcessId, std::optional<std::int64_t>>, DeviceRow> devices_;
  std::map<std::pair<std::string, Labels>, std::shared_ptr<const ProcessDefined>> pools_;
  bool overflowed_ = false;
};

}  // namespace infertrace
