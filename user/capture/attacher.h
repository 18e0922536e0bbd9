// Puts the planned probes into one process at a time.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/attachment.h"
#include "capture/fleet/shared_probes.h"
#include "model/source.h"
#include "symbols/planner.h"

namespace infertrace {

struct Refreshed {
  bool adds_for_user = false;
  bool incomplete = false;  // the process changed its mappings meanwhile
  bool adds_jvm = false;
};

struct AttachTarget : LinkTarget {
  bool before_loader = false;              // it is held at an exec
  std::optional<std::int64_t> changed_ns;  // it may have run its new code since then
};

class Attacher {
 public:
  Attacher(Linker& linker, SiteTable& sites, Planner& planner, EventSink& sink)
      : linker_(linker), sites_(sites), planner_(planner), sink_(sink) {}

  // From now on a runtime's entry points are probed in its file as a whole, where that can be done.
  void share_through(SharedProbes& shared) { shared_ = &shared; }

  // Takes effect at each process's next refresh.
  void set_with_operators(bool wanted) { with_operators_ = wanted; }

  // Probes the files that are new to `attachment`, and lets go of those that are no longer mapped.
  Result<Refreshed> refresh(AttachTarget target, Attachment& attachment);

  void detach(Attachment& attachment);
  void lower_semaphores(Attachment& attachment);
  GpuRoutes& gpu_routes() { return gpu_routes_; }
  LinkCloser& closer() { return linker_.closer(); }
  std::uint64_t failures() const { return failures_; }

 private:
  using SitesByFile = std::map<FileId, std::vector<ActiveSite>>;
  using Functions = std::vector<const FunctionPlan*>;

  void retire_unmapped(const AddressSpace& space, Attachment& attachment);
  void retire_unwanted(Attachment& attachment);
  Refreshed plan_new_files(AddressSpace& space, Attachment& attachment);
  bool share_new_files(AttachTarget target, const AddressSpace& space, Attachment& attachment);
  void route_gpu(AttachTarget target, Attachment& attachment);
  SitesByFile choose_sites(AttachTarget target, const Functions& functions, Attachment& attachment);
  bool attach(AttachTarget target, const AddressSpace& space, SitesByFile chosen,
              const Attachment& attachment, ProbesByFile& probes);
  void report_failure(AttachTarget target, const MappedFile& file, const std::string& reason);

  Linker& linker_;
  SiteTable& sites_;
  Planner& planner_;
  EventSink& sink_;
  SharedProbes* shared_ = nullptr;
  GpuRoutes gpu_routes_{sink_};
  bool with_operators_ = true;
  std::uint64_t failures_ = 0;
};

}  // namespace infertrace
