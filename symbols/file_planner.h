// Builds the plan of one file. A function that is wanted several times over gets one entry.
#pragma once

#include <map>
#include <set>

#include "symbols/locator.h"
#include "symbols/planner.h"

namespace infertrace {

class FilePlanner {
 public:
  FilePlanner(AddressSpace& space, Binary& binary, PlanOptions options, FilePlan& plan)
      : space_(space), binary_(binary), options_(options), plan_(plan) {}

  void add_runtime(const Runtime& runtime);
  // Returns whether any symbol matched.
  bool add_spec(const ProbeSpec& spec);
  void add_helpers();
  void add_java();
  void add_gpu_agent();
  void add_python();

 private:
  enum class Needs : std::uint8_t { EntryOnly, Exits, Result };

  void add_signs(const Runtime& runtime);
  bool is_wanted(const Probe& probe) const;
  void add_probe(const Runtime& runtime, const Probe& probe, const Locations& locations);
  Result<> add_located(const Runtime& runtime, const Probe& probe, const Located& located);
  std::string own_name(const Probe& probe, const Located& located);
  void note_completions(const Runtime& runtime);
  Result<> add_custom(const Symbol& symbol);
  Result<> add_helper(const Symbol& symbol, Helper helper);
  bool add_marker(std::string_view name, Helper helper, std::string_view semaphore);
  Result<> add_call_slot();
  // The pointer is good until the next call.
  Result<FunctionPlan*> add(AddressRange range, Needs needs);

  AddressSpace& space_;
  Binary& binary_;
  PlanOptions options_;
  FilePlan& plan_;
  std::map<std::uint64_t, std::size_t> indices_;
  std::set<std::uint64_t> custom_addresses_;
};

}  // namespace infertrace
