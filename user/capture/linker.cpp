#include "capture/linker.h"

#include <algorithm>

namespace infertrace {

Result<> Linker::add(LinkTarget target, const Fd& file, std::vector<ActiveSite> sites, FileProbes& probes) {
  std::ranges::stable_partition(sites, [](const ActiveSite& each) { return !each.is_entry; });
  std::vector<ProbePoint> points;
  for (const ActiveSite& each : sites) {
    if (probes.sites.insert(each.id).second) {
      points.push_back({each.site.offset, each.id, each.site.semaphore_offset});
    }
  }
  probes_ += points.size();
  const auto with_semaphore = std::ranges::stable_partition(
      points, [](const ProbePoint& each) { return each.semaphore_offset == 0; });
  TRY(link(target, file, {points.begin(), with_semaphore.begin()}, probes));
  return link(target, file, with_semaphore, probes);
}

void Linker::retire(FileProbes& probes) {
  perf_links_ -= probes.perf_links;
  probes_ -= probes.sites.size();
  closer_.close_later(std::move(probes.links));
  closer_.close_later(std::move(probes.semaphore_links));
  probes = {};
}

Result<> Linker::link(LinkTarget target, const Fd& file, std::span<const ProbePoint> points,
                      FileProbes& probes) {
  const AttachMethod method = method_for(target);
  const int program = tracer_.site_program(method);
  for (std::size_t index = 0; index < points.size();
       index += method == AttachMethod::Multi ? points.size() : 1) {
    Fd link = method == AttachMethod::Multi
                  ? create_multi_link(program, file.self_path(), target.pid, points)
                  : create_perf_link(program, file.self_path(), target.thread, points[index]);
    if (!link) {
      return fail("the kernel refused a probe: " + errno_text());
    }
    (points[index].semaphore_offset != 0 ? probes.semaphore_links : probes.links).push_back(std::move(link));
    if (method == AttachMethod::PerfEvent) {
      ++probes.perf_links;
      ++perf_links_;
    }
  }
  return {};
}

// A multi link finds a process through its main thread, and misses it once that has exited.
AttachMethod Linker::method_for(LinkTarget target) const {
  return target.thread == target.pid ? tracer_.attach_method() : AttachMethod::PerfEvent;
}

}  // namespace infertrace
