#include "capture/spans/span_builder.h"

namespace infertrace {

void SpanBuilder::opened(Frame& frame, const Frame* parent, const Record& entry) {
  const FunctionPlan& function = *frame.function;
  frame.enclosing_span = parent != nullptr ? parent->innermost_span() : scope_.java_span_on(frame.entry.tid);
  frame.within = parent != nullptr ? parent->within : Surroundings{};
  frame.stack = parent != nullptr && parent->lends_stack && function.probe != nullptr ? parent->stack
                                                                                      : stacks_.name(entry);
  frame.handle = entry.field(IT_HANDLE).value_or(0);
  frame.owner = entry.field(IT_OWNER).value_or(0);
  frame.token = entry.field(IT_TOKEN).value_or(0);
  if (!function.custom_name.empty()) {
    const SpanBegin begin =
        make_begin(scope_, frame, SpanKind::Custom, scope_.definitions().name(function.custom_name));
    frame.custom_span = begin.id;
    scope_.sink().accept(begin);
  }
  if (function.probe != nullptr) {
    open_probe(frame, entry);
  } else if (function.calls_python()) {
    python_.opened(frame, entry);
  }
}

void SpanBuilder::open_probe(Frame& frame, const Record& entry) {
  const Role role = frame.function->probe->role;
  frame.lends_stack = role == Role::Caller || role == Role::Inference;
  if (role == Role::Inference) {
    inferences_.opened(frame, entry);
  } else if (role == Role::Operator) {
    operators_.opened(frame, entry);
  } else if (role == Role::Load) {
    loads_.begin_load(frame, entry);
  } else if (role == Role::Link) {
    loads_.begin_link(frame, entry);
  } else if (role == Role::Part) {
    loads_.add_part(frame);
  } else {
    marked(*frame.function, entry);
  }
}

void SpanBuilder::closed(const Frame& frame, const FrameEnd& end) {
  if (frame.function->probe != nullptr) {
    close_probe(frame, end);
  } else if (frame.span != 0) {
    python_.closed(frame, end);
  }
  if (frame.custom_span != 0) {
    end_span(scope_, {.id = frame.custom_span, .outcome = outcome_of(Success::Always, end)}, end);
  }
}

void SpanBuilder::close_probe(const Frame& frame, const FrameEnd& end) {
  const Role role = frame.function->probe->role;
  if (role == Role::Inference && frame.span != 0) {
    inferences_.closed(frame, end);
  } else if (role == Role::Operator) {
    operators_.closed(frame, end);
  } else if (role == Role::Load && frame.span != 0) {
    loads_.end_load(frame, end);
  } else if (role == Role::Link) {
    loads_.end_link(frame, end);
  } else if (frame.function->serves_gpu()) {
    gpu_.driver_call_ended(frame, end);
  }
}

void SpanBuilder::marked(const FunctionPlan& function, const Record& record) {
  const Role role = function.probe->role;
  if (role == Role::Release) {
    loads_.released({function.runtime, record.field(IT_HANDLE).value_or(0)});
    operators_.forget_tables();
  } else if (role == Role::Complete) {
    inferences_.completed(function, record);
  } else if (role == Role::Label) {
    operators_.labelled(function, record);
  } else if (role == Role::Worker) {
    operators_.add_worker(record);
  }
}

void SpanBuilder::thread_ended(std::uint32_t tid) {
  operators_.thread_ended(tid);
  python_.thread_ended(tid);
}

void SpanBuilder::interrupt() {
  operators_.forget_tables();
  python_.forget_threads();
  inferences_.finish();
  loads_.finish();
}

}  // namespace infertrace
