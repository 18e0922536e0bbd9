#include "capture/fleet/shared_probes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "base/clock.h"

namespace infertrace {
namespace {

// An open file keeps its file system busy, and its blocks if it is deleted.
constexpr std::int64_t kKeepUnusedNs = 2 * 3600 * kSecond;
constexpr std::size_t kMaxUnusedFiles = 64;

// A lease says nothing of a writer on another machine.
bool is_local(const Fd& file) {
  constexpr std::array<std::uint32_t, 7> kRemote = {NFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC, CIFS_SUPER_MAGIC,
                                                    CEPH_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC,
                                                    AFS_FS_MAGIC};
  struct statfs system{};
  return ::fstatfs(file.get(), &system) == 0 &&
         std::ranges::count(kRemote, static_cast<std::uint32_t>(system.f_type)) == 0;
}

// A writer is announced by a signal. SIGURG is ignored unless it is asked for.
bool take_lease(const Fd& file) {
  return is_local(file) && ::fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
}

bool is_deleted(const Fd& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) != 0 || status.st_nlink == 0;
}

// A lease on an overlay's file does not hold up a writer to the layer below.
bool has_changed(const FileId& before, const std::optional<FileId>& now) {
  return !now || now->size != before.size || now->modified_ns != before.modified_ns;
}

// A site in another file, such as the C library, would trap processes that have no runtime.
bool can_share(const FunctionPlan& function) {
  const auto is_at_home = [&](const Site& site) { return site.file == function.entry.file; };
  return function.probe != nullptr && !function.probe->serves_operators() && !function.serves_gpu() &&
         std::ranges::all_of(function.exits.sites(), is_at_home);
}

}  // namespace

std::shared_ptr<const Cover> SharedProbes::cover(const MappedFile& file, const FilePlan& plan) {
  auto opened = open_mapped_file(file);
  const auto real = opened ? tracer_.real_file(*opened) : std::nullopt;
  if (!real) {
    return nullptr;
  }
  Entry& entry = entries_[real->identity];
  if (!entry.sites.empty() && has_changed(entry.id, file.id)) {
    unshare(entry);
  }
  if (entry.sites.empty() && !entry.is_used()) {
    entry.id = file.id;
    entry.file = std::move(*opened);
    if (std::ranges::any_of(plan.functions, can_share) && take_lease(entry.file)) {
      // Links that a process had of its own may still be closing.
      linker_.closer().finish();
      identify_file(entry.file.self_path()) == file.id ? share(plan, entry) : unshare(entry);
    }
  }
  entry.used_ns = monotonic_ns();
  return entry.cover;
}

void SharedProbes::share(const FilePlan& plan, Entry& entry) {
  for (const FunctionPlan& function : plan.functions) {
    for (const ActiveSite& site : can_share(function) ? sites_.add(function) : std::vector<ActiveSite>()) {
      entry.sites.push_back(site);
      entry.cover->offsets.insert(site.site.offset);
      if (site.is_entry) {
        entry.cover->entries.insert(site.site.offset);
      }
    }
  }
  link(entry);
}

// If this fails, the attempt for each process says why.
void SharedProbes::link(Entry& entry) {
  const bool fits = linker_.method_for({}) == AttachMethod::Multi ||
                    linker_.perf_links() + entry.cover->offsets.size() <= Linker::kMaxPerfLinks;
  if (entry.sites.empty() || !fits || !linker_.add({}, entry.file, entry.sites, entry.probes)) {
    unshare(entry);
  }
  entry.cover->since_ns = monotonic_ns();
}

void SharedProbes::unshare(Entry& entry) {
  lost_probes_ |= !entry.sites.empty() && entry.is_used();
  linker_.retire(entry.probes);
  linker_.closer().finish();
  ::fcntl(entry.file.get(), F_SETLEASE, F_UNLCK);
  entry.sites.clear();
  *entry.cover = {};
}

bool SharedProbes::review(std::int64_t now_ns) {
  std::vector<Entry*> unused;
  for (auto& [identity, entry] : entries_) {
    entry.used_ns = entry.is_used() ? now_ns : entry.used_ns;
    if (entry.sites.empty()) {
      continue;
    }
    const bool is_obsolete =
        !entry.is_used() && (now_ns - entry.used_ns > kKeepUnusedNs || is_deleted(entry.file));
    if (is_obsolete || ::fcntl(entry.file.get(), F_GETLEASE) != F_RDLCK ||
        has_changed(entry.id, identify_file(entry.file.self_path()))) {
      unshare(entry);
    } else if (!entry.is_used()) {
      unused.push_back(&entry);
    }
  }
  if (unused.size() > kMaxUnusedFiles) {
    unshare(**std::ranges::min_element(unused, {}, &Entry::used_ns));
  }
  std::erase_if(entries_,
                [](const auto& each) { return each.second.sites.empty() && !each.second.is_used(); });
  return std::exchange(lost_probes_, false);
}

void SharedProbes::pause() {
  for (auto& [identity, entry] : entries_) {
    linker_.retire(entry.probes);
  }
  linker_.closer().finish();
}

void SharedProbes::resume() {
  lost_probes_ = review(monotonic_ns());
  for (auto& [identity, entry] : entries_) {
    link(entry);
  }
}

// The probes go before the leases do.
void SharedProbes::clear() {
  pause();
  entries_.clear();
}

std::size_t SharedProbes::files() const {
  return std::ranges::count_if(entries_, [](const auto& each) { return !each.second.probes.sites.empty(); });
}

}  // namespace infertrace
