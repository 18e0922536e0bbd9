#include "capture/spans/inference_spans.h"

#include <algorithm>

namespace infertrace {
namespace {

std::optional<std::vector<std::int64_t>> read_shape(const Record& entry) {
  const auto rank = entry.field(IT_RANK);
  if (!rank || *rank > IT_MAX_DIMS) {
    return std::nullopt;
  }
  std::vector<std::int64_t> shape(entry.values.dims, entry.values.dims + *rank);
  return std::ranges::all_of(shape, is_plausible_size) ? std::optional(std::move(shape)) : std::nullopt;
}

bool awaits_completion(const FunctionPlan& function) {
  return function.probe->async && function.completion_seen;
}

}  // namespace

// Those whose entries were lost or left out are the oldest.
void InferenceSpans::note_tokens(const Record& record) {
  constexpr std::size_t kMaxWaiting = 256;
  runs_[{record.header.time_ns, record.header.tid}] = record.runs;
  if (runs_.size() > kMaxWaiting) {
    runs_.erase(runs_.begin());
  }
}

std::vector<TokenRun> InferenceSpans::take_runs(const Frame& frame) {
  std::vector<TokenRun> runs;
  if (const auto noted = runs_.extract({frame.entry.time_ns, frame.entry.tid})) {
    for (const it_run& run : noted.mapped()) {
      runs.push_back({frame.handle, run.sequence,
                      run.position >= 0 ? std::optional(run.position) : std::nullopt, run.tokens,
                      run.outputs});
    }
  }
  return runs;
}

void InferenceSpans::opened(Frame& frame, const Record& entry) {
  const FunctionPlan& function = *frame.function;
  const bool is_inner = frame.within.inference == function.runtime || frame.within.load != 0;
  if (entry.field(IT_KEEP) == 0 || (function.probe->outermost && is_inner)) {
    return;
  }
  if (awaits_completion(function) && submitted_.size() >= IT_MAX_OPEN_CALLS) {
    scope_.sink().accept(Loss{LossCause::TooManyOpenCalls, 1});
    return;
  }
  frame.model = model_of(frame, entry);
  begin(frame, entry, *function.runtime, function.name);
  if (awaits_completion(function)) {
    submitted_[{function.runtime, frame.token}].push_back(frame.span);
  }
}

// A model that tells its name on each call needs no release to be seen: its handle only adds the path.
ModelId InferenceSpans::model_of(const Frame& frame, const Record& entry) {
  const Handle handle{frame.function->runtime, frame.handle};
  const std::string& name = scope_.name_in(entry, *frame.function->probe);
  if (name.empty()) {
    return scope_.models().resolve(handle, frame.owner);
  }
  const ModelId loaded = scope_.models().find(handle);
  if (scope_.definitions().key_of(loaded).name == name) {
    return loaded;
  }
  const ModelId model = scope_.definitions().model(*handle.runtime, {.name = name}, ModelSource::Object);
  // A name that ends the text is a function's, which has no object.
  if (!entry.name.ends_with(name)) {
    note_object(model, "method", frame.handle);
  }
  return model;
}

void InferenceSpans::note_object(ModelId model, const std::string& way, std::uint64_t object) {
  std::uint64_t& known = objects_.try_emplace({model, way}, object).first->second;
  if (known != 0 && known != object) {
    known = 0;
    scope_.sink().accept(Warning{"models_merged", scope_.definitions().key_of(model).name +
                                                      ": several objects have this name, and share its row"});
  }
}

void InferenceSpans::begin(Frame& frame, const Record& entry, const Runtime& runtime,
                           const std::string& name) {
  SpanBegin span = make_begin(scope_, frame, SpanKind::Inference, scope_.definitions().name(name));
  span.input_shape = read_shape(entry);
  const auto items = entry.field(IT_ITEMS);
  if (items && is_plausible_size(static_cast<std::int64_t>(*items))) {
    span.batch = *items;
  } else if (span.input_shape && !span.input_shape->empty() && !entry.has_mixed_inputs()) {
    span.batch = span.input_shape->front();
  }
  if (const Probe* probe = frame.function->probe; probe != nullptr && probe->reads.has(Field::Node)) {
    span.runs = std::make_shared<std::vector<TokenRun>>(take_runs(frame));
  }
  frame.span = span.id;
  frame.within.inference = &runtime;
  open_[span.id] = {&runtime, frame.entry.tid, frame.model};
  scope_.sink().accept(std::move(span));
}

void InferenceSpans::closed(const Frame& frame, const FrameEnd& end) {
  const FunctionPlan& function = *frame.function;
  const Outcome outcome = outcome_of(function.probe->success, end);
  const bool failed = outcome == Outcome::Error || outcome == Outcome::Exception;
  if (!awaits_completion(function)) {
    const Timing timing = function.probe->async ? Timing::Submit : Timing::Complete;
    this->end(frame, {.outcome = outcome, .timing = timing}, end);
  } else if (failed && withdraw({function.runtime, frame.token}, frame.span)) {
    this->end(frame, {.outcome = outcome}, end);
  }
}

void InferenceSpans::end(const Frame& frame, SpanEnd span, const FrameEnd& end) {
  span.id = frame.span;
  open_.erase(span.id);
  end_span(scope_, span, end);
}

// Returns false if it has completed already, which can happen before the submitting call returns.
bool InferenceSpans::withdraw(Handle request, SpanId span) {
  const auto queue = submitted_.find(request);
  if (queue == submitted_.end() || std::erase(queue->second, span) == 0) {
    return false;
  }
  if (queue->second.empty()) {
    submitted_.erase(queue);
  }
  return true;
}

void InferenceSpans::completed(const FunctionPlan& function, const Record& record) {
  const auto queue = submitted_.find({function.runtime, record.field(IT_TOKEN).value_or(0)});
  if (queue == submitted_.end()) {
    return;
  }
  const SpanId span = queue->second.front();
  withdraw(queue->first, span);
  open_.erase(span);
  scope_.sink().accept(
      SpanEnd{span, record.header.time_ns, outcome_of(function.probe->success, record.field(IT_RESULT))});
}

void InferenceSpans::finish() {
  for (const auto& [request, spans] : std::exchange(submitted_, {})) {
    for (const SpanId span : spans) {
      scope_.sink().accept(SpanDropped{span});
    }
  }
}

// Those of one thread are nested, and the last is the one at work.
void InferenceSpans::assign_to_open(const Runtime& runtime, SpanBegin& operation) const {
  const Open* first = nullptr;
  SpanId last = 0;
  bool one_thread = true;
  bool one_model = true;
  for (const auto& [span, open] : open_) {
    if (open.runtime == &runtime) {
      first = first != nullptr ? first : &open;
      last = span;
      one_thread &= open.tid == first->tid;
      one_model &= open.model == first->model;
    }
  }
  if (first != nullptr) {
    operation.parent = one_thread ? last : operation.parent;
    operation.model = one_model ? first->model : 0;
    operation.placement = one_thread || one_model ? Placement::Worker : Placement::Unassigned;
  }
}

}  // namespace infertrace
