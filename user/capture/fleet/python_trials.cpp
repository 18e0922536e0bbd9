#include "capture/fleet/python_trials.h"

#include <algorithm>

#include "base/clock.h"

namespace infertrace {
namespace {

// A trial costs the process about 10 ms, and the pause keeps that to a few thousandths of its time.
constexpr std::int32_t kCallsPerTrial = 1000;
constexpr unsigned kTrialsWithoutPause = 8;
constexpr std::int64_t kPauseNs = 5 * kSecond;

// Otherwise nothing but the next trial would tell.
bool gives_signs(const Attachment& attachment) {
  return std::ranges::any_of(attachment.plans, [](const auto& each) { return each.second->has_sign(); });
}

}  // namespace

void PythonTrials::begin(pid_t pid) {
  const Attachment* attachment = tracker_.attachment_of(pid);
  if (attachment != nullptr && attachment->interest.on_trial && trials_.try_emplace(pid).second) {
    watch(pid, PythonWatch::Calls);
  }
}

void PythonTrials::watch(pid_t pid, PythonWatch what) {
  Interest& interest = tracker_.attachment_of(pid)->interest;
  tracer_.change_process(pid, [&](it_process& process) {
    process.awaits_sign = what == PythonWatch::Signs ? 1 : 0;
    process.python_calls_left = what == PythonWatch::Calls && interest.on_trial ? kCallsPerTrial : 0;
  });
  if (std::exchange(interest.python, what) != what) {
    tracker_.add_found(pid, std::nullopt);
  }
}

void PythonTrials::calls_spent(const it_header& record) {
  const auto pid = static_cast<pid_t>(record.pid);
  const auto found = trials_.find(pid);
  if (found == trials_.end()) {
    return;
  }
  Trial& trial = found->second;
  const bool has_signs = gives_signs(*tracker_.attachment_of(pid));
  trial = {.failures = trial.failures + 1};
  if (has_signs && trial.failures <= kTrialsWithoutPause) {
    watch(pid, PythonWatch::Signs);
  } else {
    trial.rests_until_ns = record.time_ns + kPauseNs;
    trial.blind_from_ns = record.time_ns;
    watch(pid, PythonWatch::Nothing);
  }
}

void PythonTrials::sign_seen(const it_header& record) {
  if (const auto found = trials_.find(static_cast<pid_t>(record.pid)); found != trials_.end()) {
    found->second.blind_from_ns = found->second.blind_from_ns.value_or(record.time_ns);
    watch(found->first, PythonWatch::Calls);
  }
}

void PythonTrials::pass(pid_t pid) {
  const auto found = trials_.find(pid);
  if (found == trials_.end()) {
    return;
  }
  if (const Trial& trial = found->second; trial.blind_from_ns) {
    sink_.accept(
        Gap{pid, GapReason::NewCode, *trial.blind_from_ns, trial.blind_to_ns.value_or(monotonic_ns())});
  }
  trials_.erase(found);
  tracker_.attachment_of(pid)->interest.on_trial = false;
  watch(pid, PythonWatch::Calls);
}

void PythonTrials::advance(std::int64_t now_ns) {
  for (auto& [pid, trial] : trials_) {
    const Attachment& attachment = *tracker_.attachment_of(pid);
    if (trial.rests_until_ns && now_ns >= *trial.rests_until_ns) {
      trial.rests_until_ns.reset();
      watch(pid, gives_signs(attachment) ? PythonWatch::Signs : PythonWatch::Calls);
    } else if (attachment.trial_watch == PythonWatch::Calls && trial.blind_from_ns && !trial.blind_to_ns) {
      trial.blind_to_ns = now_ns;
    }
  }
}

}  // namespace infertrace
