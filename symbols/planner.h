// Decides what to probe in each file: the catalog's functions, the user's, and the tracer's helpers.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "symbols/address_space.h"
#include "symbols/catalog.h"
#include "symbols/plan.h"
#include "symbols/probe_spec.h"

namespace infertrace {

// What is probed in the driver of a process without the CUPTI agent.
enum class GpuDetail : std::uint8_t { Off, Calls, Launches };

struct PlanOptions {
  bool stacks = false;
  bool java = false;
  bool operators = false;
  GpuDetail gpu = GpuDetail::Off;
  bool cheap_sites = true;
  bool signs = false;  // see PythonTrials
};

class Planner {
 public:
  // Plans point into `catalog`, which must outlive them.
  Planner(const Catalog& catalog, std::vector<ProbeSpec> specs, PlanOptions options)
      : catalog_(catalog), specs_(std::move(specs)), options_(options) {}

  const Catalog& catalog() const { return catalog_; }
  const PlanOptions& options() const { return options_; }
  const std::vector<ProbeSpec>& specs() const { return specs_; }

  // A file is analysed once, unless it tail-calls into a file that `space` lacks.
  std::shared_ptr<const FilePlan> plan(AddressSpace& space, const MappedFile& file);

  // About the files planned so far.
  bool has_seen_file(const ProbeSpec& spec) const { return matched_specs_.contains(spec.text()); }
  Result<> check_matched(const ProbeSpec& spec) const;

 private:
  // A file's name decides which --probe options apply to it.
  using Key = std::pair<FileId, std::string>;

  const Catalog& catalog_;
  std::vector<ProbeSpec> specs_;
  PlanOptions options_;
  std::map<Key, std::shared_ptr<const FilePlan>> plans_;
  std::map<std::string, bool> matched_specs_;
};

}  // namespace infertrace
