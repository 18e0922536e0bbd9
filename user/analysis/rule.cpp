#include "analysis/rule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/duration.h"

namespace infertrace {
namespace {

constexpr std::array<std::string_view, 12> kMetrics = {"min",        "mean",       "p50",    "p90",
                                                       "p99",        "max",        "errors", "error_rate",
                                                       "inferences", "throughput", "loads",  "load_errors"};
constexpr std::array kCompared = {Metric::P50, Metric::P99, Metric::Throughput, Metric::Errors};

std::optional<double> parse_number(std::string_view text) {
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  double number = 0;
  const auto parsed =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const bool is_whole = parsed.ec == std::errc() && parsed.ptr == text.data() + text.size();
  return is_whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Result<double> parse_threshold(std::string_view text, const Rule& rule, RuleScope scope) {
  if (scope == RuleScope::Summary && rule.is_latency()) {
    // A bare number would be seconds, and a rule that meant milliseconds would never hold.
    const auto duration_ns = parse_duration(text);
    return duration_ns && !parse_number(text) ? Result<double>(*duration_ns)
                                              : fail("its limit must be a time with a unit");
  }
  const bool in_percent = scope == RuleScope::Comparison || rule.metric == Metric::ErrorRate;
  const auto number = parse_number(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (!number || (in_percent != text.ends_with('%') && number != 0)) {
    return fail(in_percent ? "its limit must be a percentage" : "its limit must be a number");
  }
  if (scope == RuleScope::Comparison && !rule.is_upper_limit && *number > 0 && !text.starts_with('+')) {
    return fail("its limit needs a sign: - for a fall, or + to demand a rise");
  }
  return *number;
}

Result<Rule> parse_rule(std::string text, RuleScope scope) {
  std::erase(text, ' ');
  const std::size_t sign = text.find_first_of("<>");
  if (sign == std::string::npos) {
    return fail("it has no < or >; the shell takes those for itself unless the rule is in quotes");
  }
  const auto* name = std::ranges::find(kMetrics, text.substr(0, sign));
  Rule rule{.text = text,
            .metric = static_cast<Metric>(name - kMetrics.begin()),
            .is_upper_limit = text[sign] == '>',
            .includes_equal = text[sign + 1] == '='};
  if (name == kMetrics.end() ||
      (scope == RuleScope::Comparison && std::ranges::count(kCompared, rule.metric) == 0)) {
    return fail(fmt::format("'{}' is not one of its figures", text.substr(0, sign)));
  }
  rule.threshold =
      TRY(parse_threshold(std::string_view(text).substr(sign + (rule.includes_equal ? 2 : 1)), rule, scope));
  return rule;
}

}  // namespace

Result<Rule> Rule::parse(const std::string& text, RuleScope scope) {
  auto rule = parse_rule(text, scope);
  if (rule) {
    return rule;
  }
  return fail(fmt::format("--fail-if '{}' is wrong: {}", text, rule.error().message),
              scope == RuleScope::Summary
                  ? "write it like 'p99>20ms', 'error_rate>1%' or 'inferences<100'; the others are min, "
                    "mean, p50, p90, max, "
                    "errors, throughput, loads and load_errors"
                  : "write it like 'p50>+10%', 'p99>+25%', 'throughput<-5%' or 'errors>+1%'",
              ErrorKind::Usage);
}

bool Rule::holds_for(double value) const {
  return value == threshold ? includes_equal : (value > threshold) == is_upper_limit;
}

std::string_view name_of(Metric metric) {
  return kMetrics.at(static_cast<std::size_t>(metric));
}

std::uint64_t calls_needed(Metric metric) {
  return metric == Metric::P99 ? 100 : metric == Metric::P90 ? 10 : metric == Metric::P50 ? 2 : 1;
}

}  // namespace infertrace
