#include "capture/spans/load_spans.h"

namespace infertrace {

void LoadSpans::begin_load(Frame& frame, const Record& entry) {
  if (frame.within.load != 0) {
    return;
  }
  const Handle handle{frame.function->runtime, frame.handle};
  const Probe& probe = *frame.function->probe;
  frame.model = entry.text.empty()
                    ? scope_.models().find({handle.runtime, frame.owner})
                    : scope_.models().from_load(*handle.runtime, entry.text, entry.directory_inode);
  if (probe.stage == Stage::Last) {
    if (const auto staged = staged_.extract(handle)) {
      frame.span = staged.mapped().span;
      frame.model = staged.mapped().model;
    }
    frame.model = frame.model != 0 ? frame.model : scope_.models().read_from_target(handle);
    frame.missed_start = frame.span == 0;
  } else if (probe.stage == Stage::First) {
    drop_staged(handle);
  }
  if (frame.span == 0) {
    const SpanBegin begin = make_begin(scope_, frame, SpanKind::Load, scope_.definitions().name(probe.name));
    frame.span = begin.id;
    scope_.sink().accept(begin);
  }
  frame.within.load = frame.span;
  scope_.await_model(frame.span);
}

void LoadSpans::end_load(const Frame& frame, const FrameEnd& end) {
  const Probe& probe = *frame.function->probe;
  const Handle handle{frame.function->runtime, exit_field(end, IT_HANDLE).value_or(frame.handle)};
  const Outcome outcome = outcome_of(probe.success, end);
  const ModelId offered = scope_.take_model(frame.span);
  ModelId model = frame.model != 0 ? frame.model : offered;
  std::vector<Handle> made = std::move(parts_[frame.span]);
  parts_.erase(frame.span);
  if (outcome == Outcome::Ok && probe.stage == Stage::First) {
    staged_[handle] = {frame.span, model};
    return;
  }
  if (outcome == Outcome::Ok) {
    model = name_loaded(frame, handle, model, end);
  }
  if (model == 0 && end.how != Ending::Abandoned) {
    model = scope_.definitions().new_placeholder(*handle.runtime);
  }
  made.push_back(handle);
  for (const Handle each : made) {
    if (outcome == Outcome::Ok && each.address != 0) {
      scope_.models().bind(each, model);
    }
  }
  scope_.offer_model(frame.enclosing_span, model);
  const Timing timing = frame.missed_start ? Timing::LowerBound : Timing::Complete;
  end_span(scope_, {.id = frame.span, .outcome = outcome, .timing = timing, .model = model}, end);
}

// `model` is what the load's path has given, if anything.
ModelId LoadSpans::name_loaded(const Frame& frame, Handle handle, ModelId model, const FrameEnd& end) {
  const Probe& probe = *frame.function->probe;
  ModelKey key = scope_.definitions().key_of(model);
  key.name = end.values != nullptr ? scope_.name_in(*end.values, probe) : "";
  if (!key.name.empty()) {
    return scope_.definitions().model(*handle.runtime, key,
                                      model != 0 ? ModelSource::Load : ModelSource::Object);
  }
  const bool may_look = model == 0 && probe.stage == Stage::Whole && handle.address != 0;
  return may_look ? scope_.models().read_from_target(handle) : model;
}

void LoadSpans::begin_link(Frame& frame, const Record& entry) {
  if (!entry.text.empty()) {
    frame.model = scope_.models().from_load(*frame.function->runtime, entry.text, entry.directory_inode);
  }
}

void LoadSpans::end_link(const Frame& frame, const FrameEnd& end) {
  const Runtime* runtime = frame.function->runtime;
  const std::uint64_t made = exit_field(end, IT_HANDLE).value_or(frame.handle);
  if (made != 0 && (frame.model != 0 || frame.owner != 0) &&
      outcome_of(frame.function->probe->success, end) == Outcome::Ok) {
    scope_.models().bind({runtime, made},
                         frame.model != 0 ? frame.model : scope_.models().resolve({runtime, frame.owner}, 0));
  }
}

void LoadSpans::add_part(const Frame& frame) {
  constexpr std::size_t kMaxParts = 4096;
  if (frame.within.load != 0 && parts_[frame.within.load].size() < kMaxParts) {
    parts_[frame.within.load].push_back({frame.function->runtime, frame.handle});
  }
}

void LoadSpans::released(Handle handle) {
  drop_staged(handle);
  scope_.models().release(handle);
}

void LoadSpans::drop_staged(Handle handle) {
  if (const auto staged = staged_.extract(handle)) {
    scope_.sink().accept(SpanDropped{staged.mapped().span});
  }
}

void LoadSpans::finish() {
  while (!staged_.empty()) {
    drop_staged(staged_.begin()->first);
  }
}

}  // namespace infertrace
