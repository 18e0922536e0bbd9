#include "analysis/open_calls.h"

#include <algorithm>

namespace infertrace {

void OpenCalls::define(const ProcessDefined& process) {
  processes_[process.id] = std::make_shared<ProcessDefined>(process);
}

const ModelDefined* OpenCalls::model(ModelId id) const {
  return id == 0 ? nullptr : &models_.at(id);
}

const Call* OpenCalls::begin(const SpanBegin& span, bool with_detail) {
  Open open{.call = {span, processes_.at(span.process), model(span.model), &name(span.name).text}};
  open.call.stack = span.stack != 0 ? &stacks_.at(span.stack) : nullptr;
  if (const auto parent = open_.find(span.parent); parent != open_.end()) {
    open.owner = parent->second.owner;
    open.inside_folded = parent->second.folded || parent->second.inside_folded;
    open.call.begin.parent = parent->second.folded ? parent->second.call.begin.parent : span.parent;
    const SpanKind kind = parent->second.call.begin.kind;
    open.operation = kind == SpanKind::Operator ? span.parent : parent->second.operation;
    open.module = kind == SpanKind::Module ? span.parent : parent->second.module;
  }
  if (open.call.is_detail()) {
    const auto owner = open_.find(open.owner);
    if (owner != open_.end() ? !owner->second.call.is_thinned : with_detail) {
      place_detail(open);
      open_.emplace(span.id, std::move(open));
    } else if (owner != open_.end()) {
      // Those inside it must find the same owner.
      open.folded = true;
      open_.emplace(span.id, std::move(open));
    }
    return nullptr;
  }
  open.call.is_thinned = !with_detail;
  const auto outer = open_.find(open.owner);
  open.folded = outer != open_.end() && is_layer_of(open.call, outer->second.call);
  if (open.folded) {
    fold(open.call, outer->second);
  } else if (span.kind != SpanKind::Custom) {
    open.owner = span.id;
    open.inside_folded = false;
  }
  const Open& stored = open_.emplace(span.id, std::move(open)).first->second;
  return stored.folded ? nullptr : &stored.call;
}

void OpenCalls::place_detail(Open& open) const {
  Call& call = open.call;
  call.node = call.begin.node != 0 ? &name(call.begin.node).text : nullptr;
  call.runtime = &name(call.begin.runtime).text;
  const auto around = open_.find(open.operation);
  if (around != open_.end() && around->second.owner == open.owner) {
    call.model = around->second.call.model;
    call.begin.placement = around->second.call.begin.placement;
  }
  const auto owner = open_.find(open.owner);
  if (owner != open_.end() && owner->second.call.begin.kind == SpanKind::Inference) {
    call.model = owner->second.call.model;
  }
  if (call.model == nullptr && call.begin.placement != Placement::Unassigned) {
    call.begin.placement = Placement::Outside;
  }
}

void OpenCalls::end_detail(Open& open, const SpanEnd& span) {
  Call& call = open.call;
  call.self_ns = call.duration_ns - open.inner_ns;
  call.probes_ns = call.begin.kind == SpanKind::Operator ? call.probes_ns + span.probes_inside_ns : 0;
  const auto around = open_.find(call.begin.kind == SpanKind::Operator ? open.operation : open.module);
  if (around != open_.end() && around->second.call.begin.tid == call.begin.tid) {
    around->second.inner_ns += call.duration_ns;
    around->second.call.probes_ns += span.probes_outside_ns;
  }
  const auto owner = open_.find(open.owner);
  if (owner != open_.end() && owner->second.call.begin.kind == SpanKind::Inference) {
    call.owner = open.owner;
  }
}

// Another model of the same runtime is a call of its own. Another runtime under Java is an engine.
bool OpenCalls::is_layer_of(const Call& inner, const Call& outer) {
  if (inner.begin.kind != outer.begin.kind) {
    return false;
  }
  return inner.begin.kind == SpanKind::Load || inner.model == outer.model ||
         (outer.begin.in_java && inner.model->runtime != outer.model->runtime);
}

void OpenCalls::fold(const Call& inner, Open& outer) {
  SpanBegin& details = outer.call.begin;
  outer.recursions += inner.begin.name == details.name ? 1 : 0;
  if (!details.batch && !details.input_shape) {
    details.batch = inner.begin.batch;
    details.input_shape = inner.begin.input_shape;
  }
  outer.call.stack = outer.call.stack != nullptr ? outer.call.stack : inner.stack;
}

std::optional<Call> OpenCalls::end(const SpanEnd& span) {
  auto node = open_.extract(span.id);
  if (!node) {
    return std::nullopt;
  }
  Call& call = node.mapped().call;
  if (node.mapped().folded) {
    const auto outer = open_.find(node.mapped().owner);
    if (outer != open_.end() && outer->second.call.begin.in_java && !node.mapped().inside_folded &&
        !call.is_detail()) {
      std::optional<std::int64_t>& engine_ns = outer->second.call.engine_ns;
      engine_ns = engine_ns.value_or(0) + span.time_ns - call.begin.time_ns;
    }
    return std::nullopt;
  }
  call.model = span.model != 0 ? model(span.model) : call.model;
  call.duration_ns = span.time_ns - call.begin.time_ns;
  call.outcome = span.outcome;
  call.timing = span.timing;
  if (call.is_detail()) {
    end_detail(node.mapped(), span);
  } else if (call.begin.kind != SpanKind::Load) {
    call.times = span.times;
    call.circumstances.pause_ns = span.pause_ns;
  }
  return std::move(call);
}

std::uint64_t OpenCalls::drop(SpanId span) {
  const auto node = open_.extract(span);
  return node && !node.mapped().folded ? 1 + node.mapped().recursions : 0;
}

bool OpenCalls::awaits_detail() const {
  return std::ranges::any_of(
      open_, [](const auto& each) { return !each.second.folded && !each.second.call.is_thinned; });
}

std::uint64_t OpenCalls::doubtful_calls() const {
  std::uint64_t count = 0;
  for (const auto& [id, open] : open_) {
    count += open.recursions;
  }
  return count;
}

}  // namespace infertrace
