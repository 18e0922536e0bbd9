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
  OperatorTable operators;  // of an inference

  // For an operator or a module.
  const std::string* node = nullptr;
  const std::string* runtime = nullptr;
  std::int64_t self_ns = 0;
  bool counted_by_owner = false;  // it is in the `operators` of an inference that has yet to end

  bool is_detail() const { return begin.kind == SpanKind::Operator || begin.kind == SpanKind::Module; }
  void add_to(OperatorTable& table) const;
};

}  // namespace infertrace
