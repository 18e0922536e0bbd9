// A --fail-if rule, such as "p99>20ms" for a summary or "p50>+10%" for a comparison.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace infertrace {

enum class Metric : std::uint8_t {
  Min,
  Mean,
  P50,
  P90,
  P99,
  Max,
  Errors,
  ErrorRate,
  Inferences,
  Throughput,
  Loads,
  LoadErrors
};
enum class RuleScope : std::uint8_t { Summary, Comparison };

struct Rule {
  static Result<Rule> parse(const std::string& text, RuleScope scope);

  bool holds_for(double value) const;
  bool is_latency() const { return metric <= Metric::Max; }

  std::string text;
  Metric metric = Metric::Min;
  bool is_upper_limit = true;  // it holds above the threshold
  bool includes_equal = false;
  double threshold = 0;  // in nanoseconds, a count, a rate a second, or per cent
};

std::string_view name_of(Metric metric);

// The fewest successful calls of which the metric says something other than the maximum does.
std::uint64_t calls_needed(Metric metric);

}  // namespace infertrace
