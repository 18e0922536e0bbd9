#include "capture/fleet/fleet.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/files.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

// The ring waits while files are analysed.
constexpr std::int64_t kLongestSearchNs = 5 * kMillisecond;
// Whoever opens a shared file for writing waits this long.
constexpr std::int64_t kReviewNs = 20 * kMillisecond;
constexpr std::int64_t kSweepNs = 5 * kSecond;
constexpr std::size_t kMaxLayerFiles = 8192;

}  // namespace

Result<std::unique_ptr<Fleet>> Fleet::create(FleetParts parts, const std::optional<Cgroup>& cgroup) {
  MappingWatch watch = TRY(MappingWatch::open());
  return std::make_unique<Fleet>(parts, std::move(watch), cgroup);
}

Fleet::Fleet(FleetParts parts, MappingWatch watch, const std::optional<Cgroup>& cgroup)
    : parts_(parts),
      shared_(parts.tracer, parts.linker, parts.sites),
      finder_(std::move(watch), cgroup, parts.planner, parts.sink),
      trials_(parts.tracer, parts.tracker, parts.sink),
      wake_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!cgroup) {
    parts_.attacher.share_through(shared_);
  }
  resolve_layers_with(
      [this](const std::string& path, const FileId& seen) { return resolve_layer(path, seen); });
  std::vector<int> fds = finder_.fds();
  fds.push_back(parts_.tracer.wake_fd());
  for (const int fd : fds) {
    epoll_event event{.events = EPOLLIN, .data = {}};
    ::epoll_ctl(wake_.get(), EPOLL_CTL_ADD, fd, &event);
  }
}

FileId Fleet::resolve_layer(const std::string& path, const FileId& seen) {
  constexpr unsigned kMinorBits = 20;  // in the kernel's own device numbers
  if (const auto known = layers_.find(seen); known != layers_.end()) {
    return known->second;
  }
  const auto opened = open_regular_file(path);
  const auto real = opened ? parts_.tracer.real_file(*opened) : std::nullopt;
  if (!real) {
    return seen;
  }
  if (layers_.size() >= kMaxLayerFiles) {
    layers_.clear();
  }
  const dev_t device = makedev(real->device >> kMinorBits, real->device & ((1U << kMinorBits) - 1));
  return layers_[seen] = {device, real->inode, seen.size, seen.modified_ns};
}

void Fleet::start(const std::function<bool()>& interrupted) {
  rescan();
  while (const auto examined = interrupted() ? std::nullopt : finder_.examine()) {
    take(*examined);
  }
  parts_.tracker.settle();
}

void Fleet::follow(pid_t pid, std::optional<std::int64_t> changed_ns) {
  parts_.tracker.add_found(pid, changed_ns);
  trials_.begin(pid);
}

void Fleet::drop(pid_t pid) {
  parts_.tracer.unfollow(pid);
  parts_.tracker.remove(pid, monotonic_ns());
  parts_.router.end_process(pid);
  trials_.end(pid);
}

void Fleet::take(const Examined& examined) {
  const bool is_followed = parts_.tracker.attachment_of(examined.pid) != nullptr;
  if (examined.finding == Finding::Runtime) {
    follow(examined.pid, examined.changed_ns);
    parts_.router.meet(examined.pid);
  } else if (examined.finding == Finding::Outside && is_followed) {
    drop(examined.pid);
  }
}

bool Fleet::handle(const it_header& record) {
  const auto pid = static_cast<pid_t>(record.pid);
  switch (record.kind) {
    case IT_RECORD_FOUND:
      follow(pid, std::nullopt);
      return true;
    case IT_RECORD_ENTRY:
    case IT_RECORD_MARK:
      note_call(pid);
      return true;
    case IT_RECORD_FORK:
      trials_.begin(pid);
      return true;
    case IT_RECORD_EXEC:
      // What the new program has mapped may have been taken for the old one's.
      finder_.suspect(pid, record.time_ns);
      [[fallthrough]];
    case IT_RECORD_PROCESS_EXIT:
      trials_.end(pid);
      callers_.erase(pid);
      dead_.erase(pid);
      return true;
    case IT_RECORD_MOVED:
      finder_.suspect(pid, record.time_ns);
      return false;
    case IT_RECORD_SIGN:
      trials_.sign_seen(record);
      return false;
    case IT_RECORD_PYTHON_SPENT:
      parts_.router.has_python_models(pid) ? trials_.pass(pid) : trials_.calls_spent(record);
      return false;
    default:
      return true;
  }
}

// The kernel reports no find of a process that it was told to follow just after an exec.
void Fleet::note_call(pid_t pid) {
  const Attachment* attachment = parts_.tracker.attachment_of(pid);
  if (attachment == nullptr) {
    finder_.suspect(pid, std::nullopt);
    follow(pid, std::nullopt);
  }
  if (attachment == nullptr || attachment->interest.is_idle || attachment->interest.on_trial) {
    callers_.insert(pid);
  }
}

bool Fleet::advance(bool is_behind) {
  const std::int64_t now_ns = monotonic_ns();
  if (now_ns - reviewed_ns_ >= kReviewNs) {
    reviewed_ns_ = now_ns;
    for (const pid_t pid : shared_.review(now_ns) ? parts_.tracker.pids() : std::vector<pid_t>()) {
      parts_.tracker.attachment_of(pid)->plans.clear();
      follow(pid, now_ns);
    }
  }
  finder_.listen();
  if (paused_) {
    finder_.forget_suspects();
    return false;
  }
  for (const pid_t pid : std::exchange(callers_, {})) {
    if (Attachment* attachment = parts_.tracker.attachment_of(pid); attachment != nullptr) {
      if (parts_.router.has_made_calls(pid) && std::exchange(attachment->interest.is_idle, false)) {
        follow(pid, std::nullopt);
      }
      if (parts_.router.has_python_models(pid)) {
        trials_.pass(pid);
      }
    }
  }
  trials_.advance(now_ns);
  if (!is_behind && now_ns - swept_ns_ >= kSweepNs) {
    swept_ns_ = now_ns;
    sweep();
  }
  while (const auto examined = finder_.examine()) {
    take(*examined);
    if (monotonic_ns() - now_ns > kLongestSearchNs) {
      return true;
    }
  }
  return false;
}

// A process can end between being found and being followed, and then no exit is reported. One that is dead at
// two sweeps has no record left in the ring.
void Fleet::sweep() {
  const std::set<pid_t> earlier = std::exchange(dead_, {});
  for (const pid_t pid : parts_.tracker.pids()) {
    if (live_thread(pid)) {
      continue;
    }
    if (earlier.contains(pid)) {
      drop(pid);
    } else {
      dead_.insert(pid);
    }
  }
  ::malloc_trim(0);
}

void Fleet::pause() {
  paused_ = true;
  shared_.pause();
}

void Fleet::resume() {
  paused_ = false;
  shared_.resume();
  start([] { return false; });
}

void Fleet::add_to(SourceHealth& health) const {
  health.shared_files = shared_.files();
  health.unreadable_files = finder_.unreadable_files();
  health.vanished_processes += finder_.vanished();
}

}  // namespace infertrace
