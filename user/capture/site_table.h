// Gives each probed instruction one id, shared by all processes, and tells BPF what to do there.
// An instruction with several purposes is still probed once, so nothing is counted twice.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "capture/bpf_tracer.h"
#include "symbols/plan.h"

namespace infertrace {

using SiteId = std::uint32_t;

// The last ids serve the calibration.
constexpr SiteId kFirstSpareSite = IT_MAX_SITES - 2;

struct ActiveSite {
  SiteId id = 0;
  Site site;
  bool is_entry = false;
};

class SiteTable {
 public:
  SiteTable(BpfTracer& tracer, const Catalog& catalog);

  // The sites that `function` needs, its entry last. Empty if the table is full.
  std::vector<ActiveSite> add(const FunctionPlan& function);

  // The function whose entry `id` is. The address stays the same for the life of the table.
  const FunctionPlan& function_at(SiteId id) const { return functions_.at(id); }

 private:
  struct Entry {
    SiteId id = 0;
    it_site behaviour{};
  };

  ActiveSite add_site(const Site& site, const it_site& behaviour);
  it_site entry_behaviour(const FunctionPlan& function);
  std::uint16_t read_set_for(const Reads& reads);

  BpfTracer& tracer_;
  std::map<CodeAddress, Entry> sites_;
  std::map<SiteId, FunctionPlan> functions_;
  std::map<const Reads*, std::uint16_t> read_sets_;
};

}  // namespace infertrace
