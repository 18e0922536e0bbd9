// Follows each sequence of a language model through the batches that hold its tokens. A token is a prompt's
// unless it goes on from one whose result was asked for.
#pragma once

#include <functional>
#include <map>

#include "analysis/call.h"

namespace infertrace {

class Sequences {
 public:
  explicit Sequences(std::function<void(const Generation&)> send) : send_(std::move(send)) {}

  // Fills in the token counts of a call that has runs.
  void add(Call& call);
  // Nothing marks a sequence's end, so it is over when its next token is overdue.
  void close_overdue(std::int64_t now_ns, const std::vector<Call>& in_flight);
  void close_all();
  void forget(ProcessId process);

 private:
  struct Sequence {
    Generation figures;
    std::int64_t start_ns = 0;
    std::int64_t first_token_ns = 0;       // on the clock; 0 until it has one
    std::int64_t step_ns = 0;              // the time of the latest call that it was in
    std::optional<std::int64_t> position;  // of the first token of its latest run
    std::int64_t tokens = 0;               // of that run
    std::int64_t outputs = 0;
    bool is_closed = false;
  };
  using Key = std::tuple<ProcessId, std::uint64_t, std::int32_t>;

  static bool continues_output(const Sequence& sequence, const TokenRun& run);
  static bool continues_prompt(const Sequence& sequence, const TokenRun& run, const Call& call);
  bool was_idle(const Sequence& sequence, const Call& call) const;
  void add_run(Call& call, const TokenRun& run);
  void close(Sequence& sequence);

  std::function<void(const Generation&)> send_;
  std::map<Key, Sequence> sequences_;
  std::map<ProcessId, std::int64_t> busy_until_ns_;
};

}  // namespace infertrace
