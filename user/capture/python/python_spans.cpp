#include "capture/python/python_spans.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool is_method(std::string_view qualified_name) {
  const std::size_t dot = qualified_name.rfind('.');
  return dot != std::string_view::npos && !qualified_name.substr(0, dot).ends_with("<locals>");
}

}  // namespace

void PythonSpans::opened(Frame& frame, const Record& entry) {
  if (frame.owner == 0) {
    return;
  }
  names_.prepare(entry.header.time_ns, frame.function->python_minor);
  const PythonType* type = names_.type(frame.owner, frame.token);
  if (type == nullptr) {
    scope_.sink().accept(Loss{LossCause::Unidentified, 1});
    return;
  }
  if ((entry.header.flags & IT_NEW_TYPE) != 0) {
    std::uint32_t verdict = IT_NO_MODEL;
    if (type->runtime != nullptr) {
      verdict = IT_FIRST_RUNTIME + (type->runtime - support_.catalog.data());
    }
    support_.tracer.set_verdict({entry.header.pid, frame.owner, frame.token}, verdict);
  }
  if (type->runtime == nullptr) {
    return;
  }
  if (frame.within.inference == type->runtime) {
    begin_module(frame, *type);
  } else if ((entry.header.flags & IT_SUBMODULE) == 0 && !entry.has(IT_KEEP)) {
    begin_inference(frame, entry, *type);
  }
}

PythonSpans::Callers PythonSpans::examine(const Record& entry, const Runtime& runtime) {
  Callers callers;
  for (const it_python_frame& frame : entry.python_frames) {
    const std::string* function = names_.function(frame.code);
    if (function == nullptr) {
      continue;
    }
    callers.will_bypass_class |= is_listed(runtime.python.direct_callers, *function);
    callers.builds_graph |= is_listed(runtime.python.not_within, *function);
    const PythonType* self =
        frame.self_type != 0 && is_method(*function) ? names_.type(frame.self_type) : nullptr;
    if (self == nullptr || self->runtime != &runtime) {
      continue;
    }
    if (is_listed(runtime.python.inside, *function)) {
      callers.unseen_outer = self;
      ++callers.unseen_depth;
    } else if (is_listed(runtime.python.named_within, *function)) {
      callers.namesake = self;
      callers.naming_method = function;
    } else {
      callers.bypassed = self;
      callers.bypassing_method = function;
    }
  }
  return callers;
}

void PythonSpans::begin_inference(Frame& frame, const Record& entry, const PythonType& type) {
  const Callers callers = examine(entry, *type.runtime);
  if (callers.builds_graph) {
    return;
  }
  has_models_ = true;
  if (callers.will_bypass_class) {
    support_.tracker.probe_python_methods(scope_.pid());
  }
  if (callers.unseen_outer != nullptr) {
    note_unseen_outer(frame, callers);
    return;
  }
  seen_threads_.insert(frame.entry.tid);
  const PythonModel model = callers.namesake != nullptr ? PythonModel{.key = {.name = callers.namesake->name}}
                                                        : names_.model(frame.handle, frame.owner, type);
  frame.model = scope_.definitions().model(*type.runtime, model.key, ModelSource::Object);
  if (callers.bypassed != nullptr && model.named_by_class && callers.namesake == nullptr) {
    warn_of_layer(frame.model, callers);
  } else if (callers.namesake != nullptr) {
    // Each model has a function of its own for each such method.
    inferences_.note_object(frame.model, *callers.naming_method, frame.handle);
  } else {
    inferences_.note_object(frame.model, "", model.object);
  }
  if (model.is_unsure) {
    scope_.sink().accept(Warning{
        "model_name_unsure",
        fmt::format("objects of the class {} were freed or renamed soon after their calls, so some of those "
                    "calls may be counted under another name",
                    type.name)});
  }
  frame.stack = frame.function->wants_stack ? stack_of(entry) : 0;
  frame.within.module_path = 0;
  inferences_.begin(frame, entry, *type.runtime, "__call__");
}

void PythonSpans::begin_module(Frame& frame, const PythonType& type) {
  if (!frame.function->wants_submodules) {
    return;
  }
  Definitions& definitions = scope_.definitions();
  NameId& path = frame.within.module_path;
  path = definitions.bounded_name(path != 0 ? definitions.text_of(path) + '/' + type.name : type.name);
  SpanBegin span = make_begin(scope_, frame, SpanKind::Module, definitions.bounded_name(type.name));
  span.node = path;
  span.runtime = definitions.name(type.runtime->name);
  frame.span = span.id;
  scope_.sink().accept(span);
}

// A call that raises returns NULL.
void PythonSpans::closed(const Frame& frame, const FrameEnd& end) {
  const Outcome outcome = outcome_of(Success::Nonzero, end);
  inferences_.end(frame, {.outcome = outcome == Outcome::Error ? Outcome::Exception : outcome}, end);
}

void PythonSpans::forget_threads() {
  seen_threads_.clear();
  orphans_.clear();
}

StackId PythonSpans::stack_of(const Record& entry) {
  StackDefined stack{.complete = entry.python_frames.size() < IT_MAX_CALLERS};
  for (const it_python_frame& frame : entry.python_frames) {
    const std::string* function = names_.function(frame.code);
    if (function != nullptr && *function != "<interpreter trampoline>") {
      stack.frames.push_back(*function);
    }
  }
  return scope_.definitions().stack(std::move(stack));
}

// A call that was running at the attach is missed, like any other. But one that follows a seen call on its
// thread, or runs a layer again, may have begun as model.__call__(x), which passes by the class.
void PythonSpans::note_unseen_outer(const Frame& frame, const Callers& callers) {
  constexpr std::size_t kMaxOrphans = 4096;
  const bool is_repeated =
      callers.unseen_depth == 1 &&
      (orphans_.size() >= kMaxOrphans || !orphans_.emplace(frame.entry.tid, frame.handle).second);
  if (is_repeated || seen_threads_.contains(frame.entry.tid) || began_after_attach(frame.entry.tid)) {
    support_.tracker.probe_python_methods(scope_.pid());
    scope_.sink().accept(Warning{
        "call_start_missed",
        fmt::format("a call of {} is not counted, nor are its layers: it began before the trace, or as "
                    "model.__call__(x) before infertrace had added the probe for that",
                    callers.unseen_outer->name)});
  }
}

// One that has ended already is taken for a request's, once there have been several like it.
bool PythonSpans::began_after_attach(std::uint32_t tid) const {
  constexpr std::size_t kManyOrphans = 32;
  constexpr std::int64_t kClockTickNs = 10 * kMillisecond;
  const auto stat = read_stat(static_cast<pid_t>(tid));
  return stat ? monotonic_ns() - stat->age_ns > support_.tracer.state().enabled_ns + kClockTickNs
              : orphans_.size() > kManyOrphans;
}

void PythonSpans::warn_of_layer(ModelId id, const Callers& callers) {
  if (layers_.insert(id).second) {
    scope_.sink().accept(Warning{
        "layers_as_models",
        fmt::format(
            "{} is a layer and not a model: {} calls it, and was itself reached without a call of {}, as "
            "in model.forward(x). Only model(x) shows the whole",
            scope_.definitions().key_of(id).name, *callers.bypassing_method, callers.bypassed->name)});
  }
}

}  // namespace infertrace
