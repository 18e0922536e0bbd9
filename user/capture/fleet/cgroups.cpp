#include "capture/fleet/cgroups.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxBytes = 16U << 20;
constexpr std::string_view kHexDigits = "0123456789abcdef";

struct Membership {
  std::string_view controllers;
  std::string_view path;
};

// Each line is "NUMBER:CONTROLLERS:PATH".
std::vector<Membership> memberships(std::string_view text) {
  std::vector<Membership> found;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second != std::string_view::npos) {
      found.push_back({line.substr(first + 1, second - first - 1), line.substr(second + 1)});
    }
  }
  return found;
}

std::string read_cgroups(pid_t pid) {
  return read_file(fmt::format("/proc/{}/cgroup", pid), kMaxBytes).value_or("");
}

std::string as_folder(std::string_view path) {
  return std::string(path) + (path.ends_with('/') ? "" : "/");
}

// ID alone under cgroupfs; docker-ID.scope, cri-containerd-ID.scope or crio-ID.scope under systemd.
std::optional<std::string> container_in(std::string_view name) {
  constexpr std::size_t kIdLength = 64;
  constexpr std::size_t kShownLength = 12;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::min(name.find_first_not_of(kHexDigits, at), name.size());
    if (end - at == kIdLength) {
      return std::string(name.substr(at, kShownLength));
    }
    at = end + 1;
  }
  return std::nullopt;
}

// podUID, or kubepods-burstable-podUID.slice with underscores for dashes. A static pod's has no dashes.
std::optional<std::string> pod_in(std::string_view name) {
  constexpr std::size_t kShortestUid = 32;
  const std::size_t at = name.rfind("pod");
  if (at == std::string_view::npos || (at != 0 && name[at - 1] != '-')) {
    return std::nullopt;
  }
  std::string uid(name.substr(at + 3));
  uid.resize(std::min(uid.find_first_not_of("0123456789abcdef-_"), uid.size()));
  std::ranges::replace(uid, '_', '-');
  return uid.size() >= kShortestUid ? std::optional(uid) : std::nullopt;
}

// The kubelet keeps each pod's logs in NAMESPACE_NAME_UID. A tracer in a container finds them through init.
void name_pod(Labels& labels) {
  for (const char* folder : {"/var/log/pods", "/proc/1/root/var/log/pods"}) {
    std::error_code error;
    for (fs::directory_iterator each(folder, error); !error && each != fs::directory_iterator();
         each.increment(error)) {
      const std::string name = each->path().filename();
      if (const auto parts = split(name, '_'); parts.size() == 3 && parts[2] == labels.at("pod_uid")) {
        labels.erase("pod_uid");
        labels["namespace"] = parts[0];
        labels["pod"] = parts[1];
        return;
      }
    }
  }
}

}  // namespace

Result<Cgroup> Cgroup::find(const std::string& path) {
  // "ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS ... - TYPE SOURCE OPTIONS"
  constexpr std::size_t kFewestFields = 10;
  const std::string mounts = read_file("/proc/self/mountinfo", kMaxBytes).value_or("");
  std::optional<Cgroup> best;
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    const std::string_view type = fields.size() >= kFewestFields ? fields[fields.size() - 3] : "";
    if (type != "cgroup" && type != "cgroup2") {
      continue;
    }
    const std::string mount_point = as_folder(fields[4]);
    for (const std::string& candidate : {path, mount_point + path}) {
      std::error_code error;
      const std::string folder = as_folder(fs::canonical(candidate, error).string());
      if (error || !folder.starts_with(mount_point) || !fs::is_directory(folder, error) ||
          (best && type == "cgroup")) {
        continue;
      }
      best.emplace();
      best->mount_options_ = type == "cgroup" ? fmt::format(",{},", fields.back()) : "";
      best->path_ = as_folder(fields[3]) + folder.substr(mount_point.size());
    }
  }
  if (!best) {
    return fail(fmt::format("there is no cgroup {}", path),
                "give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup, such as "
                "/system.slice/nginx.service");
  }
  if (best->path_.starts_with("/../")) {
    return fail(fmt::format("the cgroup {} was mounted outside the tracer's cgroup namespace", path),
                "run infertrace in the host's cgroup namespace, as with --cgroupns=host");
  }
  return *best;
}

bool Cgroup::contains(pid_t pid) const {
  const std::string text = read_cgroups(pid);
  return std::ranges::any_of(memberships(text), [&](const Membership& each) {
    const std::string_view controller = each.controllers.substr(0, each.controllers.find(','));
    const bool is_this_hierarchy =
        controller.empty() ? mount_options_.empty()
                           : mount_options_.find(fmt::format(",{},", controller)) != std::string::npos;
    return is_this_hierarchy && as_folder(each.path).starts_with(path_) && !each.path.starts_with("/..");
  });
}

// The innermost of each counts. A container's own scope, or a unit inside it, is no unit of the host's.
Labels labels_in(std::string_view cgroups) {
  Labels labels;
  for (const Membership& membership : memberships(cgroups)) {
    const bool is_systemds = membership.controllers.empty() || membership.controllers == "name=systemd";
    for (const std::string_view name : split(membership.path, '/')) {
      if (const auto container = container_in(name)) {
        labels["container"] = *container;
      }
      if (const auto pod = pod_in(name)) {
        labels["pod_uid"] = *pod;
      } else if (is_systemds && (name.ends_with(".service") || name.ends_with(".scope"))) {
        labels["unit"] = name;
      }
    }
  }
  if (labels.contains("container")) {
    labels.erase("unit");
  }
  return labels;
}

// A version 1 hierarchy shows a process that is exiting as in its root, which would wipe its labels.
std::optional<Labels> read_labels(pid_t pid) {
  const std::string text = read_cgroups(pid);
  if (text.empty() || !live_thread(pid)) {
    return std::nullopt;
  }
  Labels labels = labels_in(text);
  if (labels.contains("pod_uid")) {
    name_pod(labels);
  }
  return labels;
}

}  // namespace infertrace
