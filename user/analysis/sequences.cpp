#include "analysis/sequences.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxSequences = 65536;
constexpr std::int64_t kShortestPatienceNs = kSecond;
constexpr std::int64_t kShortestPauseNs = 250 * kMillisecond;
constexpr std::int64_t kStepsOfPatience = 10;
// Where positions are not given, the parts of a long prompt are known only by following at once.
constexpr std::int64_t kPromptGapNs = kMillisecond;

}  // namespace

// With a draft model a step holds several tokens, all with a result, and the next goes on from those that
// held.
bool Sequences::continues_output(const Sequence& sequence, const TokenRun& run) {
  if (sequence.first_token_ns == 0 || run.outputs != run.tokens) {
    return false;
  }
  if (!run.position || !sequence.position) {
    return run.tokens == 1;
  }
  const std::int64_t next = *sequence.position + sequence.tokens;
  return *run.position > next - sequence.outputs && *run.position <= next;
}

bool Sequences::continues_prompt(const Sequence& sequence, const TokenRun& run, const Call& call) {
  if (sequence.is_closed || sequence.figures.later_tokens > 0 || sequence.figures.prompt_tokens == 0) {
    return false;
  }
  return run.position && sequence.position
             ? sequence.outputs == 0 && *run.position == *sequence.position + sequence.tokens
             : call.begin.time_ns - sequence.figures.end_ns < kPromptGapNs;
}

// A request whose prompt is the last one's with its output looks like one more step, but for the pause before
// it.
bool Sequences::was_idle(const Sequence& sequence, const Call& call) const {
  const Generation& figures = sequence.figures;
  const auto busy = busy_until_ns_.find(call.begin.process);
  if (figures.later_tokens < 2 || busy == busy_until_ns_.end()) {
    return false;
  }
  const std::int64_t period_ns = (figures.end_ns - sequence.first_token_ns) / (figures.later_tokens - 1);
  return call.begin.time_ns - busy->second > std::max(kShortestPauseNs, kStepsOfPatience * period_ns);
}

void Sequences::add(Call& call) {
  const auto runs = std::exchange(call.begin.runs, nullptr);
  if (call.failed()) {
    return;
  }
  if (runs->empty() || sequences_.size() >= kMaxSequences) {
    call.tokens.unknown = call.begin.batch.value_or(1);
    return;
  }
  for (const TokenRun& run : *runs) {
    add_run(call, run);
  }
  busy_until_ns_[call.begin.process] = call.end_ns();
}

void Sequences::add_run(Call& call, const TokenRun& run) {
  const auto [entry, is_new] = sequences_.try_emplace({call.begin.process, run.context, run.sequence});
  Sequence& sequence = entry->second;
  const bool is_known = !is_new && sequence.figures.model == call.model;
  const bool is_decode = is_known ? continues_output(sequence, run) && !was_idle(sequence, call)
                                  : run.tokens == 1 && run.outputs == 1 && run.position != 0;
  const bool goes_on =
      is_known && !sequence.is_closed && (is_decode || continues_prompt(sequence, run, call));
  if (!goes_on) {
    close(sequence);
    sequence = {.figures = {call.process, call.model}, .start_ns = call.begin.time_ns};
  }
  Generation& figures = sequence.figures;
  if (is_decode) {
    // The token has been chosen by the time that it is fed back, also where the call before it returned
    // early.
    sequence.first_token_ns = figures.later_tokens == 0 ? call.begin.time_ns : sequence.first_token_ns;
    figures.later_tokens += figures.later_tokens > 0 && run.position && sequence.position
                                ? *run.position - *sequence.position
                                : 1;
    call.tokens.decode += run.tokens;
  } else {
    sequence.first_token_ns = run.outputs == 1 ? call.end_ns() : 0;
    figures.prompt_tokens += run.tokens;
    call.tokens.prefill += run.tokens;
  }
  figures.end_ns = call.end_ns();
  sequence.step_ns = call.duration_ns;
  sequence.position = run.position;
  sequence.tokens = run.tokens;
  sequence.outputs = run.outputs;
}

// A prompt that wants a result for every token is being embedded, and one that wants none was given up.
void Sequences::close(Sequence& sequence) {
  if (std::exchange(sequence.is_closed, true) || sequence.first_token_ns == 0) {
    return;
  }
  Generation& figures = sequence.figures;
  figures.first_token_ns = std::max<std::int64_t>(sequence.first_token_ns - sequence.start_ns, 0);
  figures.later_ns = std::max<std::int64_t>(figures.end_ns - sequence.first_token_ns, 0);
  send_(figures);
}

// One that waits for a long call of its model, such as another's prompt, is not overdue.
void Sequences::close_overdue(std::int64_t now_ns, const std::vector<Call>& in_flight) {
  for (auto& [key, sequence] : sequences_) {
    const Generation& figures = sequence.figures;
    const std::int64_t due_ns =
        figures.end_ns + std::max(kShortestPatienceNs, kStepsOfPatience * sequence.step_ns);
    const auto holds_up = [&](const Call& call) {
      return call.process == figures.process && call.model == figures.model && call.begin.time_ns < due_ns;
    };
    if (!sequence.is_closed && now_ns > due_ns && std::ranges::none_of(in_flight, holds_up)) {
      close(sequence);
    }
  }
}

void Sequences::close_all() {
  for (auto& [key, sequence] : std::exchange(sequences_, {})) {
    close(sequence);
  }
}

void Sequences::forget(ProcessId process) {
  busy_until_ns_.erase(process);
  for (auto each = sequences_.lower_bound({process, 0, INT32_MIN});
       each != sequences_.end() && std::get<0>(each->first) == process; each = sequences_.erase(each)) {
    close(each->second);
  }
}

}  // namespace infertrace
