#include "capture/fleet/process_finder.h"

#include "base/clock.h"
#include "capture/plan_report.h"
#include "capture/proc.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxKnownFiles = 16384;
constexpr std::size_t kMaxNewFiles = 1024;
constexpr std::uint64_t kMaxFileWarnings = 10;
// The kernel's record does not show that a file was rewritten in place.
constexpr std::int64_t kTrustPlainNs = 600 * kSecond;

}  // namespace

void ProcessFinder::suspect(pid_t pid, std::optional<std::int64_t> changed_ns) {
  std::optional<std::int64_t>& earliest = suspects_[pid].changed_ns;
  earliest = earliest ? earliest : changed_ns;
}

void ProcessFinder::suspect_all(std::optional<std::int64_t> changed_ns) {
  for (const pid_t pid : all_processes()) {
    suspect(pid, changed_ns);
  }
}

void ProcessFinder::listen() {
  const std::int64_t now_ns = monotonic_ns();
  if (plain_files_.size() > kMaxKnownFiles || now_ns - plain_since_ns_ > kTrustPlainNs) {
    plain_files_.clear();
    plain_since_ns_ = now_ns;
  }
  const bool is_whole = watch_.read([this](const NewMapping& mapping) {
    if (!plain_files_.contains(mapping.file) && mapping.pid != ::getpid()) {
      suspect(mapping.pid, mapping.time_ns);
      if (auto& files = suspects_[mapping.pid].new_files; files.size() < kMaxNewFiles) {
        files.insert_or_assign(std::string(mapping.path), mapping.file);
      }
    }
  });
  if (!is_whole) {
    suspect_all(listened_ns_ != 0 ? listened_ns_ : now_ns);
  }
  listened_ns_ = now_ns;
}

std::optional<Examined> ProcessFinder::examine() {
  if (suspects_.empty()) {
    return std::nullopt;
  }
  const auto next = suspects_.extract(suspects_.begin());
  return Examined{next.key(), examine(next.key(), next.mapped()), next.mapped().changed_ns};
}

Finding ProcessFinder::examine(pid_t pid, const Suspect& suspect) {
  if (cgroup_ && !cgroup_->contains(pid)) {
    return live_thread(pid) ? Finding::Outside : Finding::Nothing;
  }
  const std::optional<pid_t> thread = live_thread(pid);
  auto files = thread ? mapped_code_files(*thread) : fail("it has exited");
  if (!files) {
    if (live_thread(pid)) {
      sink_.accept(Warning{"attach_failed", files.error().message});
    } else {
      vanished_ += suspect.new_files.empty() ? 0 : 1;
    }
    return Finding::Nothing;
  }
  AddressSpace space(std::move(*files));
  Finding finding = Finding::Nothing;
  for (const MappedFile& file : space.files()) {
    if (holds_runtime(space, file)) {
      finding = Finding::Runtime;
    } else if (const auto heard = suspect.new_files.find(file.path);
               heard != suspect.new_files.end() && identify_file(file.open_path) == file.id) {
      plain_files_.insert(heard->second);
    }
  }
  return finding;
}

bool ProcessFinder::holds_runtime(AddressSpace& space, const MappedFile& file) {
  if (unreadable_.contains(file.id)) {
    return false;
  }
  const auto plan = planner_.plan(space, file);
  if (plan->error && identify_file(file.open_path) == file.id) {
    if (unreadable_.size() >= kMaxKnownFiles) {
      unreadable_.clear();
    }
    unreadable_.insert(file.id);
    if (++unreadable_files_ <= kMaxFileWarnings) {
      report_plan(file, *plan, sink_);
    }
  }
  // A runtime that could not be probed is followed too, so that the user hears why.
  return plan->serves_user() || !plan->runtimes.empty() || plan->gpu_agent != GpuAgentCopy::None;
}

}  // namespace infertrace
