// Makes and retires the kernel's links, by whichever method works, and keeps count of them.
#pragma once

#include <set>
#include <vector>

#include "capture/link_closer.h"
#include "capture/site_table.h"
#include "capture/uprobe_link.h"

namespace infertrace {

// The probes in one file, of one process or of all.
struct FileProbes {
  std::vector<Fd> links;
  std::vector<Fd> semaphore_links;  // an agent works for as long as these last
  std::size_t perf_links = 0;
  std::set<SiteId> sites;
};

struct LinkTarget {
  pid_t pid = kEveryProcess;
  pid_t thread = kEveryProcess;  // a live one, through which /proc is read
};

class Linker {
 public:
  // Each perf-event link takes about 0.1 s to remove, one after another.
  static constexpr std::size_t kMaxPerfLinks = 512;

  explicit Linker(BpfTracer& tracer) : tracer_(tracer) {}

  // Whatever can end a call is armed before whatever begins one.
  Result<> add(LinkTarget target, const Fd& file, std::vector<ActiveSite> sites, FileProbes& probes);
  // The links are gone once the closer has finished.
  void retire(FileProbes& probes);

  AttachMethod method_for(LinkTarget target) const;
  LinkCloser& closer() { return closer_; }
  std::size_t perf_links() const { return perf_links_; }
  std::size_t probes() const { return probes_; }

 private:
  Result<> link(LinkTarget target, const Fd& file, std::span<const ProbePoint> points, FileProbes& probes);

  BpfTracer& tracer_;
  LinkCloser closer_;
  std::size_t perf_links_ = 0;
  std::size_t probes_ = 0;
};

}  // namespace infertrace
