// What all kinds of native span have in common.
#pragma once

#include <optional>

#include "capture/call_pairer.h"
#include "capture/process_scope.h"

namespace infertrace {

// A span that begins with the frame, and has its parent, model and stack.
SpanBegin make_begin(ProcessScope& scope, const Frame& frame, SpanKind kind, NameId name);

// Sends the span's end, or drops it if the frame's end was not seen.
void end_span(ProcessScope& scope, SpanEnd span, const FrameEnd& end);

std::optional<std::uint64_t> exit_field(const FrameEnd& end, it_field field);
Outcome outcome_of(Success success, std::optional<std::uint64_t> result);
Outcome outcome_of(Success success, const FrameEnd& end);

}  // namespace infertrace
