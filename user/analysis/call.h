// A finished call, with its wrappers and inner layers folded in.
#pragma once

#include <memory>
#include <string>

#include "analysis/operator_table.h"

namespace infertrace {

struct Call {
  SpanBegin begin;
  std::shared_ptr<const ProcessDefined> process;
  // Null for a custom function, a load that is still open, and an operator that is no inference's.
  const ModelDefined* model = nullptr;
  const std::string* name = nullptr;
  const StackDefined* stack = nullptr;
  std::int64_t duration_ns = 0;
  std::optional<std::int64_t> engine_ns;  // for a call in Java: the part spent in its engine
  Outcome outcome = Outcome::Ok;
  Timing timing = Timing::Complete;

  // For an operator or a module.
  const std::string* node = nullptr;
  const std::string* runtime = nullptr;
  std::int64_t self_ns = 0;
  SpanId owner = 0;  // the inference that it counts for, if that has yet to end

  std::int64_t end_ns() const { return begin.time_ns + duration_ns; }
  bool failed() const { return outcome == Outcome::Error || outcome == Outcome::Exception; }
  bool is_detail() const { return begin.kind == SpanKind::Operator || begin.kind == SpanKind::Module; }
  void add_to(OperatorTable& table) const;
};

}  // namespace infertrace
