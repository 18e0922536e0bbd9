#include "analysis/open_calls.h"

namespace infertrace {

void OpenCalls::define(const ProcessDefined& process) {
  processes_[process.id] = std::make_shared<ProcessDefined>(process);
}

const ModelDefined* OpenCalls::model(ModelId id) const {
  return id == 0 ? nullptr : &models_.at(id);
}

void OpenCalls::begin(const SpanBegin& span) {
  Open open{.call = {span, processes_.at(span.process), model(span.model), &names_.at(span.name)}};
  if (const auto parent = open_.find(span.parent); parent != open_.end()) {
    open.inference = parent->second.inference;
    open.call.begin.parent = parent->second.folded ? parent->second.call.begin.parent : span.parent;
  }
  if (span.kind == SpanKind::Inference) {
    const auto outer = open_.find(open.inference);
    open.folded = outer != open_.end() && outer->second.call.begin.model == span.model;
    if (open.folded) {
      fold(span, outer->second);
    } else {
      open.inference = span.id;
    }
  }
  open_.emplace(span.id, std::move(open));
}

void OpenCalls::fold(const SpanBegin& inner, Open& outer) {
  SpanBegin& details = outer.call.begin;
  outer.recursions += inner.name == details.name ? 1 : 0;
  if (!details.batch && !details.input_shape) {
    details.batch = inner.batch;
    details.input_shape = inner.input_shape;
  }
}

std::optional<Call> OpenCalls::end(const SpanEnd& span) {
  auto node = open_.extract(span.id);
  if (!node || node.mapped().folded) {
    return std::nullopt;
  }
  Call& call = node.mapped().call;
  call.model = span.model != 0 ? model(span.model) : call.model;
  call.duration_ns = span.time_ns - call.begin.time_ns;
  call.outcome = span.outcome;
  call.timing = span.timing;
  return std::move(call);
}

std::uint64_t OpenCalls::drop(SpanId span) {
  const auto node = open_.extract(span);
  return node && !node.mapped().folded ? 1 + node.mapped().recursions : 0;
}

std::uint64_t OpenCalls::doubtful_calls() const {
  std::uint64_t count = 0;
  for (const auto& [id, open] : open_) {
    count += open.recursions;
  }
  return count;
}

}  // namespace infertrace
