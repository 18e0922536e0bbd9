#include "capture/process_tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "capture/proc.h"

namespace infertrace {

// A process is put into the kernel's map before its children are listed, so that each child is either
// listed or reported.
std::vector<pid_t> ProcessTracker::adopt(const std::vector<pid_t>& roots) {
  constexpr int kMaxRounds = 8;
  std::vector<pid_t> adopted;
  std::set<pid_t> tried;
  for (int round = 0; round < (follow_children_ ? kMaxRounds : 1); ++round) {
    const std::size_t known = tried.size();
    for (const pid_t pid : round == 0 ? roots : with_descendants(roots)) {
      if (!tried.insert(pid).second || processes_.contains(pid)) {
        continue;
      }
      if (!tracer_.follow(pid)) {
        sink_.accept(Loss{LossCause::ProcessEvents, 1});
      } else if (!live_thread(pid)) {
        tracer_.unfollow(pid);
      } else {
        processes_.try_emplace(pid);
        adopted.push_back(pid);
      }
    }
    if (tried.size() == known) {
      break;
    }
  }
  return adopted;
}

Result<> ProcessTracker::add_running(const std::vector<pid_t>& pids) {
  if (std::ranges::all_of(pids, opts_out)) {
    return fail(opted_out_error(pids.front()));
  }
  for (const pid_t pid : adopt(pids)) {
    // The second look finds a library that was loaded before the loader's probe was in place.
    TRY(refresh(pid, processes_.at(pid)));
    TRY(refresh(pid, processes_.at(pid)));
  }
  for (const pid_t pid : pids) {
    if (!live_thread(pid)) {
      return fail(fmt::format("process {} exited while infertrace was attaching to it", pid),
                  "to trace a short-lived program, start it with: infertrace -- COMMAND");
    }
  }
  return {};
}

void ProcessTracker::add_unstarted(pid_t pid) {
  tracer_.follow(pid);
  processes_.try_emplace(pid);
}

void ProcessTracker::add_found(pid_t pid, std::optional<std::int64_t> changed_ns) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  Process& process = entry->second;
  if (is_new) {
    if (!tracer_.follow(pid)) {
      sink_.accept(Loss{LossCause::ProcessEvents, 1});
    }
    process.attachment.interest = {.is_idle = true, .on_trial = true};
    check_opt_out({pid, live_thread(pid).value_or(pid)}, process);
  }
  process.changed_ns = process.changed_ns ? process.changed_ns : changed_ns;
  stale_.insert(pid);
}

Attachment* ProcessTracker::attachment_of(pid_t pid) {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? &found->second.attachment : nullptr;
}

std::vector<pid_t> ProcessTracker::pids() const {
  const auto keys = std::views::keys(processes_);
  return {keys.begin(), keys.end()};
}

void ProcessTracker::handle(const it_header& record) {
  const auto pid = static_cast<pid_t>(record.pid);
  if (record.kind == IT_RECORD_FORK) {
    forked(record);
  } else if (record.kind == IT_RECORD_PROCESS_EXIT || (finds_processes_ && record.kind == IT_RECORD_EXEC)) {
    remove(pid, record.time_ns);
  } else if (record.kind == IT_RECORD_THREAD_EXIT) {
    thread_ended(record);
  } else if ((record.flags & IT_UNLOADING) != 0) {
    // Code that was loaded since the last look may be gone by the next.
    if (const auto known = processes_.find(pid); known != processes_.end()) {
      close_gaps(pid, known->second, record.time_ns);
    }
  } else if (!finds_processes_ || processes_.contains(pid)) {
    // Even a process whose fork went unreported must be let go if it is held.
    changed(record, processes_[pid]);
  }
}

void ProcessTracker::forked(const it_header& record) {
  const auto pid = static_cast<pid_t>(record.pid);
  const auto [entry, is_new] = processes_.try_emplace(pid);
  const auto parent = processes_.find(static_cast<pid_t>(record.link));
  if (is_new) {
    entry->second.attachment.interest =
        parent != processes_.end() ? parent->second.attachment.interest
                                   : Interest{.is_idle = finds_processes_, .on_trial = finds_processes_};
  }
  if (!is_new || (record.flags & IT_SHARES_MEMORY) != 0) {
    return;
  }
  if (parent != processes_.end() && (parent->second.attachment.has_own_probes ||
                                     parent->second.forked_probed_ns || stale_.contains(parent->first))) {
    entry->second.forked_probed_ns = record.time_ns;
  }
  // A child that is to be held reports again when it has stopped.
  if ((record.flags & IT_HELD) == 0) {
    stale_.insert(pid);
  }
}

void ProcessTracker::changed(const it_header& record, Process& process) {
  const auto pid = static_cast<pid_t>(record.pid);
  const bool held = (record.flags & IT_HELD) != 0;
  if (held && !stale_.contains(pid)) {
    process.forked_probed_ns.reset();
  }
  if (record.kind == IT_RECORD_EXEC) {
    // A child that was forked only to exec is no worker, so its first moments are no gap.
    process.forked_probed_ns.reset();
    process.environment_checked = false;
    process.attachment.serves_user = false;
    process.attachment.has_own_probes = false;
    process.attachment.interest = {};
    process.attachment.plans.clear();
    process.attachment.java_agent.reset();
    process.attachment.gpu = {};
  }
  if ((record.flags & IT_NEW_LEADER) != 0) {
    start_afresh(process);
  }
  process.held_at_exec = held && record.kind == IT_RECORD_EXEC;
  if (held) {
    process.holds.push_back({record.time_ns, record.pid});
  } else if (!process.changed_ns) {
    process.changed_ns = record.time_ns;
  }
  stale_.insert(pid);
}

void ProcessTracker::thread_ended(const it_header& record) {
  const auto known = processes_.find(static_cast<pid_t>(record.pid));
  if (known != processes_.end() && known->second.attachment.thread == static_cast<pid_t>(record.tid) &&
      (record.flags & IT_GROUP_EXIT) == 0) {
    known->second.lost_thread = true;
    known->second.changed_ns = known->second.changed_ns.value_or(record.time_ns);
    stale_.insert(known->first);
  }
}

// Links whose thread is gone place no more breakpoints, but would fire on those of the new ones.
void ProcessTracker::start_afresh(Process& process) {
  attacher_.detach(process.attachment);
  attacher_.closer().finish();
  process.lost_thread = false;
}

void ProcessTracker::release(Process& process) {
  for (const it_hold& hold : std::exchange(process.holds, {})) {
    tracer_.release(hold);
  }
}

void ProcessTracker::remove(pid_t pid, std::int64_t time_ns) {
  if (auto node = processes_.extract(pid)) {
    close_gaps(pid, node.mapped(), time_ns);
    attacher_.detach(node.mapped().attachment);
    release(node.mapped());
    stale_.erase(pid);
  }
}

void ProcessTracker::close_gaps(pid_t pid, Process& process, std::int64_t time_ns) {
  const auto forked_ns = std::exchange(process.forked_probed_ns, std::nullopt);
  const auto changed_ns = std::exchange(process.changed_ns, std::nullopt);
  if (process.opted_out || paused_) {
    return;
  }
  if (forked_ns) {
    sink_.accept(Gap{pid, GapReason::Fork, *forked_ns, time_ns});
  } else if (changed_ns) {
    sink_.accept(Gap{pid, GapReason::NewCode, *changed_ns, time_ns});
  }
}

void ProcessTracker::settle() {
  for (const pid_t pid : std::exchange(stale_, {})) {
    Process& process = processes_.at(pid);
    if (const auto refreshed = refresh(pid, process); !refreshed) {
      sink_.accept(Warning{"attach_failed", refreshed.error().message});
    }
    release(process);
  }
  attacher_.closer().advance();
}

void ProcessTracker::refresh_all() {
  std::ranges::copy(std::views::keys(processes_), std::inserter(stale_, stale_.end()));
  settle();
}

Result<> ProcessTracker::refresh(pid_t pid, Process& process) {
  const std::optional<pid_t> thread = live_thread(pid);
  if (!thread && finds_processes_) {
    // Its exit may have come before it was followed, and then nothing else would end the gap.
    close_gaps(pid, process, monotonic_ns());
  }
  if (paused_ || !thread || check_opt_out({pid, *thread}, process)) {
    return {};
  }
  if (process.lost_thread) {
    start_afresh(process);
  }
  constexpr int kMaxAttempts = 3;
  Refreshed total{.incomplete = true};
  for (int attempt = 0; attempt < kMaxAttempts && total.incomplete; ++attempt) {
    const auto refreshed =
        attacher_.refresh({{pid, *thread}, process.held_at_exec, process.changed_ns}, process.attachment);
    if (!refreshed) {
      if (live_thread(pid)) {
        return fail(refreshed.error());
      }
      break;
    }
    if (refreshed->adds_jvm) {
      new_jvms_.push_back(pid);
    }
    total = {total.adds_for_user || refreshed->adds_for_user, refreshed->incomplete};
  }
  vanished_ += total.incomplete || process.attachment.plans.empty() ? 1 : 0;
  // A process with no files at all is exiting, and what it had can no longer be told.
  if (!total.incomplete && !process.attachment.plans.empty()) {
    if (!total.adds_for_user) {
      process.changed_ns.reset();
    }
    if (!process.attachment.has_own_probes) {
      process.forked_probed_ns.reset();
    }
  }
  close_gaps(pid, process, monotonic_ns());
  return {};
}

bool ProcessTracker::check_opt_out(LinkTarget target, Process& process) {
  if (!std::exchange(process.environment_checked, true)) {
    process.opted_out = opts_out(target.thread);
    if (process.opted_out) {
      tracer_.change_process(target.pid, [](it_process& each) { each.opted_out = 1; });
      attacher_.detach(process.attachment);
      const auto stat = read_stat(target.pid);
      sink_.accept(
          Warning{"opted_out", fmt::format("a process ({}) is not traced: INFERTRACE_DISABLE is set in "
                                           "its environment",
                                           stat ? stat->name : "?")});
    }
  }
  return process.opted_out;
}

std::vector<pid_t> ProcessTracker::resynchronize() {
  std::vector<pid_t> alive;
  std::vector<pid_t> dead;
  for (const auto& [pid, process] : processes_) {
    (live_thread(pid) ? alive : dead).push_back(pid);
  }
  for (const pid_t pid : dead) {
    remove(pid, monotonic_ns());
  }
  const std::vector<pid_t> adopted = adopt(alive);
  stale_.insert(alive.begin(), alive.end());
  stale_.insert(adopted.begin(), adopted.end());
  return dead;
}

void ProcessTracker::release_all() {
  for (auto& [pid, process] : processes_) {
    close_gaps(pid, process, monotonic_ns());
    attacher_.detach(process.attachment);
    release(process);
  }
  stale_.clear();
  attacher_.closer().advance();
}

void ProcessTracker::pause() {
  release_all();
  attacher_.closer().finish();
  paused_ = true;
}

void ProcessTracker::resume() {
  for (auto& [pid, process] : processes_) {
    close_gaps(pid, process, 0);
    process.held_at_exec = false;
    stale_.insert(pid);
  }
  paused_ = false;
  settle();
}

std::optional<ResidentAgent> ProcessTracker::probe_java_agent(pid_t pid) {
  const auto found = processes_.find(pid);
  return found != processes_.end() && refresh(pid, found->second) ? found->second.attachment.java_agent
                                                                  : std::nullopt;
}

void ProcessTracker::probe_python_methods(pid_t pid) {
  const auto found = processes_.find(pid);
  if (found != processes_.end() && !std::exchange(found->second.attachment.interest.python_methods, true)) {
    stale_.insert(pid);
  }
}

void ProcessTracker::give_up_gpu_agent(pid_t pid) {
  if (const auto found = processes_.find(pid); found != processes_.end()) {
    found->second.attachment.gpu.agent_failed = true;
    stale_.insert(pid);
  }
}

std::vector<pid_t> ProcessTracker::gpu_agents() const {
  std::vector<pid_t> pids;
  for (const auto& [pid, process] : processes_) {
    if (process.attachment.gpu.agent == GpuAgentCopy::Usable && has_thread_named(pid, "infertrace-gpu")) {
      pids.push_back(pid);
    }
  }
  return pids;
}

void ProcessTracker::lower_semaphores() {
  for (auto& [pid, process] : processes_) {
    attacher_.lower_semaphores(process.attachment);
  }
  attacher_.closer().finish();
}

bool ProcessTracker::observes(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() &&
         (finds_processes_ ? !found->second.opted_out : !found->second.attachment.probes.empty());
}

}  // namespace infertrace
