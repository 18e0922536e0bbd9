#include "analysis/run_figures.h"

#include <algorithm>
#include <utility>

namespace infertrace {
namespace {

constexpr std::size_t kMostBlocks = 16;

}  // namespace

void Block::merge(const Block& other) {
  latency_ns.merge(other.latency_ns);
  errors += other.errors;
  observed_ns += other.observed_ns;
}

void BlockSeries::add(const Call& call, std::int64_t observed_ns) {
  if (call.failed()) {
    ++filling.errors;
  } else {
    filling.latency_ns.add(call.duration_ns);
  }
  filling.observed_ns += std::max<std::int64_t>(observed_ns - last_ns, 0);
  last_ns = std::max(last_ns, observed_ns);
  if (filling.calls() < calls_per_block) {
    return;
  }
  full.push_back(std::exchange(filling, {}));
  if (full.size() == kMostBlocks) {
    std::vector<Block> merged(kMostBlocks / 2);
    for (std::size_t index = 0; index < full.size(); ++index) {
      merged[index / 2].merge(full[index]);
    }
    full = std::move(merged);
    calls_per_block *= 2;
  }
}

void RunFigures::call(const Call& call) {
  const SpanKind kind = call.begin.kind;
  const bool is_operator = kind == SpanKind::Operator && call.model != nullptr;
  if (!is_operator && kind != SpanKind::Inference && kind != SpanKind::Custom) {
    return;
  }
  BlockSeries*& found = known_[{call.model, kind == SpanKind::Inference ? nullptr : call.name, call.timing}];
  if (found == nullptr) {
    FigureKey key{.model = *call.name};
    if (call.model != nullptr) {
      key = {call.model->runtime, call.model->name, is_operator ? *call.name : "",
             call.model->path.value_or("")};
    }
    if (call.timing != Timing::Complete) {
      (is_operator ? key.operation : key.model) += " (" + std::string(name_of(call.timing)) + ')';
    }
    found = &series[key];
    found->is_placeholder = call.model != nullptr && call.model->source == ModelSource::Placeholder;
    found->is_complete = call.timing == Timing::Complete;
  }
  found->add(call, call.end_ns() - unobserved_ns_);
}

void RunFigures::checkpoint(const Checkpoint& checkpoint) {
  observed_ns += checkpoint.observed ? checkpoint.to_ns - checkpoint.from_ns : 0;
  unobserved_ns_ = checkpoint.to_ns - observed_ns;
}

void RunFigures::summary(const Summary& summary) {
  shortfall = summary.shortfall();
  warnings = summary.warnings;
  known_.clear();
}

}  // namespace infertrace
