#include "analysis/call.h"

namespace infertrace {

void Call::add_to(OperatorTable& table) const {
  OperatorTimes times{.name = node,
                      .calls = 1,
                      .worker_calls = begin.placement == Placement::Worker ? 1U : 0U,
                      .lower_bounds = timing == Timing::LowerBound ? 1U : 0U,
                      .total_ns = duration_ns,
                      .self_ns = self_ns,
                      .probes_ns = probes_ns};
  if (begin.kind == SpanKind::Module) {
    times.name = node != nullptr ? node : name;
    table.modules[node != nullptr ? begin.node : begin.name].merge(times);
    return;
  }
  OperatorStats& stats = table.operators[begin.name];
  if (node != nullptr) {
    stats.nodes[begin.node].merge(times);
  }
  times.name = name;
  stats.times.merge(times);
}

}  // namespace infertrace
