// A language model's tokens, by phase, and the times of its sequences.
#pragma once

#include "analysis/call.h"
#include "analysis/histogram.h"

namespace infertrace {

struct PhaseStats {
  std::int64_t tokens = 0;
  Histogram latency_ns;  // of the calls that held any. One call can hold both phases
  // Of the sequences that are over.
  std::int64_t timed_tokens = 0;
  std::int64_t timed_ns = 0;
  Histogram sequence_ns;  // the time to the first token, or the mean time for each later one

  void merge(const PhaseStats& other);
  // As fast as one sequence goes.
  std::optional<double> tokens_per_second() const;
};

struct TokenStats {
  PhaseStats prefill;
  PhaseStats decode;
  std::int64_t unknown_tokens = 0;
  std::uint64_t sequences = 0;

  void add(const Call& call);
  void add(const Generation& generation);
  void merge(const TokenStats& other);
  bool empty() const { return prefill.tokens + decode.tokens + unknown_tokens == 0 && sequences == 0; }
};

}  // namespace infertrace
