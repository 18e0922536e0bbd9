// What a process's cgroups say about it.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/event.h"

namespace infertrace {

// A cgroup and those below it.
class Cgroup {
 public:
  // `path` is a folder under /sys/fs/cgroup, or a path as /proc/PID/cgroup shows it.
  static Result<Cgroup> find(const std::string& path);
  bool contains(pid_t pid) const;

 private:
  std::string mount_options_;  // which name the controllers of a version 1 hierarchy; empty for version 2
  std::string path_;           // within the hierarchy, with a slash at its end
};

// Of container, pod_uid and unit, those that the text of /proc/PID/cgroup shows.
Labels labels_in(std::string_view cgroups);

// Those, with pod and namespace in place of pod_uid where the kubelet's folders name them. Empty for a
// process that is gone.
std::optional<Labels> read_labels(pid_t pid);

}  // namespace infertrace
