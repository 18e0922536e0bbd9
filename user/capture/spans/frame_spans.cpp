#include "capture/spans/frame_spans.h"

namespace infertrace {

SpanBegin make_begin(ProcessScope& scope, const Frame& frame, SpanKind kind, NameId name) {
  SpanBegin begin = scope.new_span(kind, frame.entry, name);
  begin.parent = frame.innermost_span();
  begin.model = frame.model;
  begin.stack = frame.stack;
  return begin;
}

void end_span(ProcessScope& scope, SpanEnd span, const FrameEnd& end) {
  if (end.how == Ending::Abandoned) {
    scope.sink().accept(SpanDropped{span.id});
    return;
  }
  span.time_ns = end.time_ns;
  span.times = end.times;
  if (end.exit != nullptr) {
    span.probes_inside_ns = scope.hit_costs().after_ns(*end.entry);
    span.probes_outside_ns = scope.hit_costs().after_ns(end.exit->header);
  }
  if (end.how == Ending::Departed) {
    span.timing = Timing::LowerBound;
  }
  scope.sink().accept(span);
}

std::optional<std::uint64_t> exit_field(const FrameEnd& end, it_field field) {
  return end.values != nullptr ? end.values->field(field) : std::nullopt;
}

Outcome outcome_of(Success success, std::optional<std::uint64_t> result) {
  if (success == Success::Always) {
    return Outcome::Ok;
  }
  if (!result) {
    return Outcome::Unknown;
  }
  const bool is_zero = *result == 0 || (success == Success::ZeroOrOne && *result == 1);
  return is_zero == (success != Success::Nonzero) ? Outcome::Ok : Outcome::Error;
}

Outcome outcome_of(Success success, const FrameEnd& end) {
  if (end.how != Ending::Returned) {
    return end.how == Ending::Threw ? Outcome::Exception : Outcome::Unknown;
  }
  return outcome_of(success, exit_field(end, IT_RESULT));
}

}  // namespace infertrace
