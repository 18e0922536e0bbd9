// Puts the planned probes into one process at a time.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/gpu/gpu_route.h"
#include "capture/jvm/java_agents.h"
#include "capture/link_closer.h"
#include "capture/site_table.h"
#include "capture/uprobe_link.h"
#include "model/source.h"
#include "symbols/planner.h"

namespace infertrace {

// The probes of one process in one file.
struct FileProbes {
  std::vector<Fd> links;
  std::vector<Fd> semaphore_links;  // an agent works for as long as these last
  std::size_t perf_links = 0;
  std::set<SiteId> sites;
};

struct Attachment {
  std::map<FileId, FileProbes> probes;
  std::map<FileId, std::shared_ptr<const FilePlan>> plans;  // of the files mapped since the last exec
  std::set<std::uint64_t> closing_inodes;                   // of files whose links may not be gone yet
  pid_t thread = 0;                                         // the one that the links depend on
  std::optional<ResidentAgent> java_agent;
  GpuRoute gpu;
  bool python_methods = false;  // it calls models in a way that only the costlier probe sees
  bool serves_user = false;     // it has more than helpers
};

struct Refreshed {
  bool adds_for_user = false;
  bool incomplete = false;  // the process changed its mappings meanwhile
  bool adds_jvm = false;
};

struct AttachTarget {
  pid_t pid = 0;
  pid_t thread = 0;            // a live one, through which /proc is read
  bool before_loader = false;  // it is held at an exec
};

class Attacher {
 public:
  Attacher(BpfTracer& tracer, SiteTable& sites, Planner& planner, EventSink& sink)
      : tracer_(tracer), sites_(sites), planner_(planner), sink_(sink) {}

  // Probes the files that are new to `attachment`, and lets go of those that are no longer mapped.
  Result<Refreshed> refresh(AttachTarget target, Attachment& attachment);

  void detach(Attachment& attachment);
  void lower_semaphores(Attachment& attachment);
  GpuRoutes& gpu_routes() { return gpu_routes_; }
  LinkCloser& closer() { return closer_; }

 private:
  using SitesByFile = std::map<FileId, std::vector<ActiveSite>>;

  void retire_unmapped(const AddressSpace& space, Attachment& attachment);
  void retire(FileProbes& probes);
  Refreshed plan_new_files(AddressSpace& space, Attachment& attachment);
  void route_gpu(AttachTarget target, Attachment& attachment);
  SitesByFile choose_sites(AttachTarget target, const std::vector<const FunctionPlan*>& functions,
                           Attachment& attachment);
  Result<> attach_file(AttachTarget target, const MappedFile& file, std::vector<ActiveSite> sites,
                       Attachment& attachment);
  Result<> link(AttachTarget target, const Fd& file, std::span<const ProbePoint> points, FileProbes& probes);
  AttachMethod method_for(AttachTarget target) const;

  BpfTracer& tracer_;
  SiteTable& sites_;
  Planner& planner_;
  EventSink& sink_;
  GpuRoutes gpu_routes_{sink_};
  LinkCloser closer_;
  std::size_t perf_links_ = 0;
};

}  // namespace infertrace
