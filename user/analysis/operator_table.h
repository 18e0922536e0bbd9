// Where the time inside inferences went: by operator and its nodes, and by module.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/event.h"

namespace infertrace {

// Self time leaves out the operators inside an operator, or the modules inside a module.
struct OperatorTimes {
  const std::string* name = nullptr;
  std::uint64_t calls = 0;
  std::uint64_t worker_calls = 0;
  std::uint64_t lower_bounds = 0;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
  std::int64_t probes_ns = 0;  // the part of that which probes are estimated to have added

  std::int64_t net_self_ns() const { return self_ns > probes_ns ? self_ns - probes_ns : 0; }
  void merge(const OperatorTimes& other);
};

struct OperatorStats {
  OperatorTimes times;
  std::map<NameId, OperatorTimes> nodes;

  // The most self time first.
  std::vector<OperatorTimes> top_nodes() const;
};

struct OperatorTable {
  std::map<NameId, OperatorStats> operators;
  std::map<NameId, OperatorTimes> modules;  // by path

  void merge(const OperatorTable& other);
  std::int64_t self_ns() const;
  // The most self time first.
  std::vector<const OperatorStats*> top_operators() const;
  // Each module before those inside it.
  std::vector<OperatorTimes> module_tree() const;
};

}  // namespace infertrace
