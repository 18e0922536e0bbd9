#include "analysis/token_stats.h"

#include "base/clock.h"

namespace infertrace {

void PhaseStats::merge(const PhaseStats& other) {
  tokens += other.tokens;
  latency_ns.merge(other.latency_ns);
  timed_tokens += other.timed_tokens;
  timed_ns += other.timed_ns;
  sequence_ns.merge(other.sequence_ns);
}

std::optional<double> PhaseStats::tokens_per_second() const {
  return timed_ns > 0
             ? std::optional(static_cast<double>(timed_tokens) * kSecond / static_cast<double>(timed_ns))
             : std::nullopt;
}

void TokenStats::add(const Call& call) {
  for (const auto& [phase, count] :
       {std::pair(&prefill, call.tokens.prefill), {&decode, call.tokens.decode}}) {
    if (count > 0) {
      phase->tokens += count;
      phase->latency_ns.add(call.duration_ns);
    }
  }
  unknown_tokens += call.tokens.unknown;
}

void TokenStats::add(const Generation& generation) {
  ++sequences;
  if (generation.prompt_tokens > 0) {
    prefill.timed_tokens += generation.prompt_tokens;
    prefill.timed_ns += generation.first_token_ns;
    prefill.sequence_ns.add(generation.first_token_ns);
  }
  if (generation.later_tokens > 0) {
    decode.timed_tokens += generation.later_tokens;
    decode.timed_ns += generation.later_ns;
    decode.sequence_ns.add(generation.later_ns / generation.later_tokens);
  }
}

void TokenStats::merge(const TokenStats& other) {
  prefill.merge(other.prefill);
  decode.merge(other.decode);
  unknown_tokens += other.unknown_tokens;
  sequences += other.sequences;
}

}  // namespace infertrace
