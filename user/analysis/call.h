// A finished call, with its wrappers and inner layers folded in.
#pragma once

#include <memory>
#include <string>

#include "model/event.h"

namespace infertrace {

struct Call {
  SpanBegin begin;
  std::shared_ptr<const ProcessDefined> process;
  const ModelDefined* model = nullptr;  // null for a custom function, and for a load that is still open
  const std::string* name = nullptr;
  const StackDefined* stack = nullptr;
  std::int64_t duration_ns = 0;
  std::optional<std::int64_t> engine_ns;  // for a call in Java: the part spent in its engine
  Outcome outcome = Outcome::Ok;
  Timing timing = Timing::Complete;
};

}  // namespace infertrace
