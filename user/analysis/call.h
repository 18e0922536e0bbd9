// A finished call, with its wrappers and inner layers folded in.
#pragma once

#include <memory>
#include <string>

#include "analysis/operator_table.h"

namespace infertrace {

// What a call was exposed to, which may explain its time.
struct Circumstances {
  std::int64_t pause_ns = 0;       // for which its JVM was stopped
  std::int64_t others_tenths = 0;  // the mean number of other inferences that were open in its process
  bool is_early = false;           // one of the first after its model was loaded
};

struct TokenCounts {
  std::int64_t prefill = 0;
  std::int64_t decode = 0;
  std::int64_t unknown = 0;
};

// One sequence of a language model, once no more tokens come for it.
struct Generation {
  std::shared_ptr<const ProcessDefined> process;
  const ModelDefined* model = nullptr;
  std::int64_t end_ns = 0;
  std::int64_t prompt_tokens = 0;   // 0 if its start was not seen
  std::int64_t first_token_ns = 0;  // from that start
  std::int64_t later_tokens = 0;
  std::int64_t later_ns = 0;
};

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
  // For an inference or a custom function.
  std::optional<ThreadTimes> times;
  Circumstances circumstances;
  TokenCounts tokens;
  bool is_thinned = false;  // its operators were not probed

  // For an operator or a module.
  const std::string* node = nullptr;
  const std::string* runtime = nullptr;
  std::int64_t self_ns = 0;
  std::int64_t probes_ns = 0;  // the part of that which probes are estimated to have added
  SpanId owner = 0;            // the inference that it counts for, if that has yet to end

  std::int64_t end_ns() const { return begin.time_ns + duration_ns; }
  std::int64_t blocked_ns() const { return times ? duration_ns - times->on_cpu_ns - times->run_queue_ns : 0; }
  bool failed() const { return outcome == Outcome::Error || outcome == Outcome::Exception; }
  bool is_detail() const { return begin.kind == SpanKind::Operator || begin.kind == SpanKind::Module; }
  void add_to(OperatorTable& table) const;
};

}  // namespace infertrace
