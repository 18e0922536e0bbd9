// Keeps a runtime's entry points probed in its file as a whole, so that a process is seen from its first
// call.
//
// Such a probe outlives the processes, and the kernel would put it into whatever the file held next. So a
// file is shared only under a lease, which makes a writer wait until the probes are gone.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "capture/linker.h"

namespace infertrace {

// What is probed in one file for every process. Without offsets, each process has links of its own, and the
// file is not shared for as long as one holds this.
struct Cover {
  std::set<std::uint64_t> offsets;
  std::set<std::uint64_t> entries;  // those of them that begin a function
  std::int64_t since_ns = 0;
};

class SharedProbes {
 public:
  SharedProbes(BpfTracer& tracer, Linker& linker, SiteTable& sites)
      : tracer_(tracer), linker_(linker), sites_(sites) {}
  SharedProbes(const SharedProbes&) = delete;
  SharedProbes& operator=(const SharedProbes&) = delete;
  ~SharedProbes() { clear(); }

  // Null if the file cannot be opened.
  std::shared_ptr<const Cover> cover(const MappedFile& file, const FilePlan& plan);
  // Lets go of the files that someone wants to write, and of those long unused. Returns true if a process
  // lost probes by that.
  bool review(std::int64_t now_ns);
  // Between these the files keep their leases, and have no probes.
  void pause();
  void resume();
  std::size_t files() const;

 private:
  struct Entry {
    Fd file;
    FileId id;
    std::shared_ptr<Cover> cover = std::make_shared<Cover>();
    std::vector<ActiveSite> sites;  // empty unless it is shared
    FileProbes probes;
    std::int64_t used_ns = 0;

    bool is_used() const { return cover.use_count() > 1; }
  };

  void share(const FilePlan& plan, Entry& entry);
  void link(Entry& entry);
  void unshare(Entry& entry);
  void clear();

  BpfTracer& tracer_;
  Linker& linker_;
  SiteTable& sites_;
  bool lost_probes_ = false;
  // By the kernel's own identity: several mounts can lead to one file, and a second link would count twice.
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace infertrace
