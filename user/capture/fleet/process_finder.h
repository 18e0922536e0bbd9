// Finds the processes that map a runtime: by one look at all of them, and from then on as the kernel reports
// each new mapping.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>

#include "capture/fleet/cgroups.h"
#include "capture/fleet/mapping_watch.h"
#include "model/source.h"
#include "symbols/planner.h"

namespace infertrace {

enum class Finding : std::uint8_t { Runtime, Nothing, Outside };

struct Examined {
  pid_t pid = 0;
  Finding finding = Finding::Nothing;
  std::optional<std::int64_t> changed_ns;
};

class ProcessFinder {
 public:
  ProcessFinder(MappingWatch watch, std::optional<Cgroup> cgroup, Planner& planner, EventSink& sink)
      : watch_(std::move(watch)), cgroup_(std::move(cgroup)), planner_(planner), sink_(sink) {}

  void suspect(pid_t pid, std::optional<std::int64_t> changed_ns);
  void suspect_all(std::optional<std::int64_t> changed_ns);
  // Suspects the processes that have mapped a file which may hold a runtime.
  void listen();
  // The next of the suspects.
  std::optional<Examined> examine();
  void forget_suspects() { suspects_.clear(); }

  std::vector<int> fds() const { return watch_.fds(); }
  std::uint64_t unreadable_files() const { return unreadable_files_; }
  std::uint64_t vanished() const { return vanished_; }

 private:
  struct Suspect {
    std::optional<std::int64_t> changed_ns;
    std::map<std::string, std::uint64_t, std::less<>> new_files;  // their digests, by path
  };

  Finding examine(pid_t pid, const Suspect& suspect);
  bool holds_runtime(AddressSpace& space, const MappedFile& file);

  MappingWatch watch_;
  std::optional<Cgroup> cgroup_;
  Planner& planner_;
  EventSink& sink_;
  std::map<pid_t, Suspect> suspects_;
  std::unordered_set<std::uint64_t> plain_files_;  // the digests of those known to hold no runtime
  std::set<FileId> unreadable_;
  std::int64_t listened_ns_ = 0;
  std::int64_t plain_since_ns_ = 0;
  std::uint64_t unreadable_files_ = 0;
  std::uint64_t vanished_ = 0;
};

}  // namespace infertrace
