#include "capture/span_builder.h"

#include <algorithm>
#include <utility>

namespace infertrace {
namespace {

std::optional<std::vector<std::int64_t>> read_shape(const Record& entry) {
  const auto rank = entry.field(IT_RANK);
  if (!rank || *rank > IT_MAX_DIMS || !entry.field(IT_DIMS)) {
    return std::nullopt;
  }
  std::vector<std::int64_t> shape(entry.values.dims, entry.values.dims + *rank);
  return std::ranges::all_of(shape, is_plausible_size) ? std::optional(std::move(shape)) : std::nullopt;
}

std::optional<std::uint64_t> exit_field(const FrameEnd& end, it_field field) {
  return end.values != nullptr ? end.values->field(field) : std::nullopt;
}

Outcome outcome_of(Success success, const FrameEnd& end) {
  if (end.how != Ending::Returned) {
    return end.how == Ending::Threw ? Outcome::Exception : Outcome::Unknown;
  }
  if (success == Success::Always) {
    return Outcome::Ok;
  }
  const auto result = exit_field(end, IT_RESULT);
  if (!result) {
    return Outcome::Unknown;
  }
  const bool is_zero = *result == 0 || (success == Success::ZeroOrOne && *result == 1);
  return is_zero == (success != Success::Nonzero) ? Outcome::Ok : Outcome::Error;
}

}  // namespace

SpanBegin SpanBuilder::make_begin(const Frame& frame, SpanKind kind, const std::string& name) {
  SpanBegin begin = scope_.new_span(kind, frame.entry, name);
  begin.parent = frame.innermost_span();
  begin.model = frame.model;
  begin.stack = frame.stack;
  return begin;
}

void SpanBuilder::opened(Frame& frame, const Frame* parent, const Record& entry) {
  frame.enclosing_span = parent != nullptr ? parent->innermost_span() : scope_.java_span_on(frame.entry.tid);
  frame.inside_load = parent != nullptr && parent->inside_load;
  frame.stack = parent != nullptr && parent->lends_stack && frame.function->probe != nullptr
                    ? parent->stack
                    : stacks_.name(entry);
  const FunctionPlan& function = *frame.function;
  if (!function.custom_name.empty()) {
    const SpanBegin begin = make_begin(frame, SpanKind::Custom, function.custom_name);
    frame.custom_span = begin.id;
    scope_.sink().accept(begin);
  }
  if (function.probe == nullptr) {
    return;
  }
  frame.handle = entry.field(IT_HANDLE).value_or(0);
  frame.owner = entry.field(IT_OWNER).value_or(0);
  frame.lends_stack = function.probe->role == Role::Caller || function.probe->role == Role::Inference;
  if (function.probe->role == Role::Inference && entry.field(IT_KEEP) != 0) {
    begin_inference(frame, entry);
  } else if (function.probe->role == Role::Path && frame.inside_load && !entry.text.empty()) {
    scope_.offer_model(frame.enclosing_span,
                       scope_.models().from_load(*function.runtime, entry.text, entry.directory_inode));
  } else if (function.probe->role == Role::Load && !std::exchange(frame.inside_load, true)) {
    begin_load(frame, entry);
  } else if (function.probe->role == Role::Release) {
    released(*function.runtime, entry);
  }
}

void SpanBuilder::begin_inference(Frame& frame, const Record& entry) {
  frame.model = scope_.models().resolve({frame.function->runtime, frame.handle}, frame.owner);
  SpanBegin begin = make_begin(frame, SpanKind::Inference, frame.function->probe->name);
  begin.input_shape = read_shape(entry);
  const auto items = entry.field(IT_ITEMS);
  if (items && is_plausible_size(static_cast<std::int64_t>(*items))) {
    begin.batch = *items;
  } else if (begin.input_shape && !begin.input_shape->empty() && !entry.has_mixed_inputs()) {
    begin.batch = begin.input_shape->front();
  }
  frame.span = begin.id;
  scope_.sink().accept(std::move(begin));
}

void SpanBuilder::begin_load(Frame& frame, const Record& entry) {
  const Handle handle{frame.function->runtime, frame.handle};
  const Probe& probe = *frame.function->probe;
  if (!entry.text.empty()) {
    frame.model = scope_.models().from_load(*handle.runtime, entry.text, entry.directory_inode);
  }
  if (probe.stage == Stage::Last) {
    if (const auto staged = staged_loads_.extract(handle)) {
      frame.span = staged.mapped().span;
      frame.model = staged.mapped().model;
    }
    frame.model = frame.model != 0 ? frame.model : scope_.models().read_from_target(handle);
    frame.missed_start = frame.span == 0;
  } else if (probe.stage == Stage::First) {
    drop_staged(handle);
  }
  if (frame.span == 0) {
    const SpanBegin begin = make_begin(frame, SpanKind::Load, probe.name);
    frame.span = begin.id;
    scope_.sink().accept(begin);
  }
  scope_.await_model(frame.span);
}

void SpanBuilder::closed(const Frame& frame, const FrameEnd& end) {
  if (const Probe* probe = frame.function->probe) {
    if (probe->role == Role::Inference && frame.span != 0) {
      end_span({.id = frame.span, .outcome = outcome_of(probe->success, end)}, end);
    } else if (probe->role == Role::Load && frame.span != 0) {
      end_load(frame, end);
    } else if (probe->role == Role::Link) {
      end_link(frame, end);
    }
  }
  if (frame.custom_span != 0) {
    end_span({.id = frame.custom_span, .outcome = outcome_of(Success::Always, end)}, end);
  }
}

void SpanBuilder::end_load(const Frame& frame, const FrameEnd& end) {
  const Probe& probe = *frame.function->probe;
  const Handle handle{frame.function->runtime, exit_field(end, IT_HANDLE).value_or(frame.handle)};
  const Outcome outcome = outcome_of(probe.success, end);
  const ModelId offered = scope_.take_model(frame.span);
  ModelId model = frame.model != 0 ? frame.model : offered;
  if (outcome == Outcome::Ok && probe.stage == Stage::First) {
    staged_loads_[handle] = {frame.span, model};
    return;
  }
  if (outcome == Outcome::Ok && model == 0 && probe.stage == Stage::Whole) {
    model = scope_.models().read_from_target(handle);
  }
  if (model == 0 && end.how != Ending::Abandoned) {
    model = scope_.definitions().new_placeholder(*handle.runtime);
  }
  if (outcome == Outcome::Ok) {
    scope_.models().bind(handle, model);
  }
  scope_.offer_model(frame.enclosing_span, model);
  const Timing timing = frame.missed_start ? Timing::LowerBound : Timing::Complete;
  end_span({.id = frame.span, .outcome = outcome, .timing = timing, .model = model}, end);
}

void SpanBuilder::end_link(const Frame& frame, const FrameEnd& end) {
  const Runtime* runtime = frame.function->runtime;
  const std::uint64_t made = exit_field(end, IT_HANDLE).value_or(frame.handle);
  if (made != 0 && frame.owner != 0 && outcome_of(frame.function->probe->success, end) == Outcome::Ok) {
    scope_.models().bind({runtime, made}, scope_.models().resolve({runtime, frame.owner}, 0));
  }
}

void SpanBuilder::end_span(SpanEnd span, const FrameEnd& end) {
  if (end.how == Ending::Abandoned) {
    scope_.sink().accept(SpanDropped{span.id});
    return;
  }
  span.time_ns = end.time_ns;
  if (end.how == Ending::Departed) {
    span.timing = Timing::LowerBound;
  }
  scope_.sink().accept(span);
}

void SpanBuilder::released(const Runtime& runtime, const Record& record) {
  const Handle handle{&runtime, record.field(IT_HANDLE).value_or(0)};
  drop_staged(handle);
  scope_.models().release(handle);
}

void SpanBuilder::drop_staged(Handle handle) {
  if (const auto staged = staged_loads_.extract(handle)) {
    scope_.sink().accept(SpanDropped{staged.mapped().span});
  }
}

void SpanBuilder::finish() {
  while (!staged_loads_.empty()) {
    drop_staged(staged_loads_.begin()->first);
  }
}

}  // namespace infertrace
