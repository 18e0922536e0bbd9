#include "capture/attacher.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "capture/plan_report.h"
#include "capture/proc.h"
#include "capture/wanted_functions.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

// --probe gets a smaller share of the perf-event links, so that a wide glob leaves room for the runtimes.
constexpr std::size_t kMaxPerfLinksWithCustom = 128;

constexpr const char* kMissingBreakpoint =
    "the probes did not reach its memory, as happens when an overlay file system has copied the file up; "
    "restart the process to trace it";

bool is_probed(const Attachment& attachment, const ActiveSite& site) {
  const auto is_in = [&](const ProbesByFile& probes) {
    const auto found = probes.find(site.site.file);
    return found != probes.end() && found->second.sites.contains(site.id);
  };
  const auto cover = attachment.covers.find(site.site.file);
  return is_in(attachment.probes) || is_in(attachment.operator_probes) || is_in(attachment.trial_probes) ||
         (cover != attachment.covers.end() && cover->second->offsets.contains(site.site.offset));
}

bool has_moved(const MappedFile& file) {
  return identify_file(file.open_path) != file.id;
}

// After an overlay file system copies a library up, its name leads to the copy while the process still runs
// the original. The kernel accepts probes on the copy, and they never fire.
bool breakpoint_is_missing(pid_t thread, const MappedFile& file, std::uint64_t offset) {
  constexpr std::byte kBreakpointStart{kHostArch == Arch::X8664 ? 0xcc : 0xa0};
  const std::uint64_t distance = offset - file.offset;
  std::array<std::byte, 1> seen{};
  return distance < file.size && read_memory(thread, file.address + distance, seen) == seen.size() &&
         seen[0] != kBreakpointStart && !has_moved(file);
}

}  // namespace

Result<Refreshed> Attacher::refresh(AttachTarget target, Attachment& attachment) {
  std::vector<MappedFile> files = TRY(mapped_code_files(target.thread));
  if (target.before_loader && files.size() > 1) {
    // The program waits for the loader's hook, when the libraries that it tail-calls are there too.
    const auto program = identify_file(fmt::format("/proc/{}/exe", target.thread));
    std::erase_if(files, [&](const MappedFile& file) { return file.id == program; });
  }
  AddressSpace space(std::move(files));
  retire_unmapped(space, attachment);
  retire_unwanted(attachment);
  Refreshed result = plan_new_files(space, attachment);
  attachment.serves_user |= result.adds_for_user;
  attachment.thread = target.thread;
  route_gpu(target, attachment);
  const bool shared_late = share_new_files(target, space, attachment);

  const WantedFunctions wanted = wanted_functions(attachment);
  const auto is_own = [&](const FunctionPlan* each) {
    return each->serves_user() && !is_covered(attachment, *each);
  };
  attachment.has_own_probes = shared_ == nullptr
                                  ? attachment.serves_user
                                  : std::ranges::any_of(wanted.lasting, is_own) ||
                                        (with_operators_ && !wanted.operators.empty()) ||
                                        (!attachment.interest.on_trial && needs_python(attachment));
  SitesByFile chosen = choose_sites(target, wanted.lasting, attachment);
  if (shared_ != nullptr) {
    result.adds_for_user = shared_late || (attachment.has_own_probes && result.adds_for_user);
  }
  result.incomplete |= !attach(target, space, std::move(chosen), attachment, attachment.probes);
  result.incomplete |= !attach(target, space, choose_sites(target, wanted.on_trial, attachment), attachment,
                               attachment.trial_probes);
  if (with_operators_) {
    result.incomplete |= !attach(target, space, choose_sites(target, wanted.operators, attachment),
                                 attachment, attachment.operator_probes);
  }
  return result;
}

// Returns true if the process may have called one of those files before it was probed.
bool Attacher::share_new_files(AttachTarget target, const AddressSpace& space, Attachment& attachment) {
  bool is_late = false;
  for (const auto& [id, plan] : attachment.plans) {
    if (shared_ == nullptr || !plan->serves_user() || attachment.covers.contains(id)) {
      continue;
    }
    const MappedFile& file = *space.find(id);
    const auto cover = shared_->cover(file, *plan);
    if (!cover) {
      continue;
    }
    attachment.covers.emplace(id, cover);
    is_late |= target.changed_ns && cover->since_ns > *target.changed_ns;
    if (!cover->offsets.empty() && breakpoint_is_missing(target.thread, file, *cover->offsets.begin())) {
      report_failure(target, file, kMissingBreakpoint);
    }
  }
  return is_late;
}

// Whatever can end a call is armed before whatever begins one. Returns false if a file was unmapped
// meanwhile.
bool Attacher::attach(AttachTarget target, const AddressSpace& space, SitesByFile chosen,
                      const Attachment& attachment, ProbesByFile& probes) {
  std::vector<const MappedFile*> order;
  for (const MappedFile& file : space.files()) {
    if (chosen.contains(file.id)) {
      order.push_back(&file);
    }
  }
  std::ranges::stable_partition(order, [&](const MappedFile* file) {
    const auto plan = attachment.plans.find(file->id);
    return plan == attachment.plans.end() || !plan->second->serves_user();
  });
  const auto attach_file = [&](const MappedFile& file) -> Result<> {
    const Fd opened = TRY(open_mapped_file(file));
    TRY(linker_.add(target, opened, chosen[file.id], probes[file.id]));
    return breakpoint_is_missing(target.thread, file, chosen[file.id].back().site.offset)
               ? fail(kMissingBreakpoint)
               : Result<>();
  };
  bool is_complete = true;
  for (const MappedFile* file : order) {
    const auto attached = attach_file(*file);
    if (!attached && has_moved(*file)) {
      is_complete = false;
    } else if (!attached) {
      report_failure(target, *file, attached.error().message);
    }
  }
  return is_complete;
}

void Attacher::report_failure(AttachTarget target, const MappedFile& file, const std::string& reason) {
  ++failures_;
  sink_.accept(Warning{"attach_failed", fmt::format("calls in {} of process {} are not seen: {}", file.path,
                                                    target.pid, reason)});
}

// A link is to an inode. Were the file rewritten and loaded again, the kernel would put the old probes into
// the middle of the new instructions, so the links of an unloaded library are gone before this returns.
// After an exec that is not worth the wait.
void Attacher::retire_unmapped(const AddressSpace& space, Attachment& attachment) {
  const auto unmapped = [&](const auto& entry) { return space.find(entry.first) == nullptr; };
  bool must_wait = false;
  for (ProbesByFile* probes : attachment.all_probes()) {
    for (auto& entry : *probes) {
      if (unmapped(entry)) {
        must_wait |= attachment.plans.contains(entry.first);
        attachment.closing_inodes.insert(entry.first.inode);
        linker_.retire(entry.second);
      }
    }
    std::erase_if(*probes, unmapped);
  }
  std::erase_if(attachment.plans, unmapped);
  std::erase_if(attachment.covers, unmapped);
  must_wait |= std::ranges::any_of(space.files(), [&](const MappedFile& file) {
    return attachment.closing_inodes.contains(file.id.inode);
  });
  if (must_wait) {
    closer().finish();
    attachment.closing_inodes.clear();
  }
}

// The next refresh waits for these links, so that no site is probed twice.
void Attacher::retire_unwanted(Attachment& attachment) {
  const auto retire = [&](ProbesByFile& group) {
    for (auto& [file, probes] : std::exchange(group, {})) {
      attachment.closing_inodes.insert(file.inode);
      linker_.retire(probes);
    }
  };
  if (std::exchange(attachment.trial_watch, attachment.interest.python) != attachment.interest.python) {
    retire(attachment.trial_probes);
  }
  if (!with_operators_) {
    retire(attachment.operator_probes);
  }
}

void Attacher::lower_semaphores(Attachment& attachment) {
  for (auto& [file, probes] : attachment.probes) {
    closer().close_later(std::exchange(probes.semaphore_links, {}));
  }
}

// A program may name the agent only once it runs. The driver's probes then cost time and add nothing.
void Attacher::route_gpu(AttachTarget target, Attachment& attachment) {
  const bool probed_driver = attachment.gpu.probes_driver;
  gpu_routes_.choose(target.pid, target.thread, attachment.gpu);
  for (const auto& [file, plan] : attachment.plans) {
    if (probed_driver && !attachment.gpu.probes_driver && plan->is_gpu_driver()) {
      linker_.retire(attachment.probes[file]);
      attachment.probes.erase(file);
      closer().finish();
    }
  }
}

Refreshed Attacher::plan_new_files(AddressSpace& space, Attachment& attachment) {
  Refreshed result;
  for (const MappedFile& file : space.files()) {
    if (attachment.plans.contains(file.id)) {
      continue;
    }
    const auto plan = planner_.plan(space, file);
    if (plan->error && has_moved(file)) {
      result.incomplete = true;
      continue;
    }
    attachment.plans.emplace(file.id, plan);
    if (plan->java_agent_version) {
      attachment.java_agent = {file.path, *plan->java_agent_version};
    }
    attachment.gpu.has_driver |= plan->is_gpu_driver();
    attachment.gpu.agent = std::max(attachment.gpu.agent, plan->gpu_agent);
    result.adds_jvm |= plan->is_jvm;
    report_plan(file, *plan, sink_);
    result.adds_for_user |= plan->serves_user();
  }
  for (const auto& [file, plan] : attachment.plans) {
    if (plan->python_problem && needs_python(attachment)) {
      sink_.accept(python_warning(*plan->python_problem));
    }
  }
  return result;
}

// A function gets all of its sites or none, so that no call begins whose end cannot be seen.
Attacher::SitesByFile Attacher::choose_sites(AttachTarget target, const Functions& functions,
                                             Attachment& attachment) {
  const bool by_perf = linker_.method_for(target) == AttachMethod::PerfEvent;
  SitesByFile chosen;
  std::set<SiteId> added;
  std::size_t left_out = 0;
  const std::set<const Probe*> too_large =
      by_perf ? large_operator_sets(functions) : std::set<const Probe*>();
  for (const FunctionPlan* function : functions) {
    if (too_large.contains(function->probe)) {
      ++left_out;
      continue;
    }
    if (is_covered(attachment, *function)) {
      continue;
    }
    std::vector<ActiveSite> sites = sites_.add(*function);
    const bool table_full = sites.empty();
    std::erase_if(sites, [&](const ActiveSite& site) { return is_probed(attachment, site); });
    const std::size_t limit = function->custom_name.empty() ? Linker::kMaxPerfLinks : kMaxPerfLinksWithCustom;
    if (table_full ||
        (by_perf && !sites.empty() && linker_.perf_links() + added.size() + sites.size() > limit)) {
      ++left_out;
      continue;
    }
    for (const ActiveSite& site : sites) {
      if (added.insert(site.id).second) {
        chosen[site.site.file].push_back(site);
      }
    }
  }
  if (left_out > 0) {
    sink_.accept(Warning{
        "too_many_probes",
        fmt::format("{} functions of process {} are not probed: {}; narrow --probe, leave out --ops or trace "
                    "fewer processes",
                    left_out, target.pid,
                    by_perf ? "without uprobe_multi links (Linux 6.10) more would take minutes to remove"
                            : "the table of probes is full")});
  }
  return chosen;
}

void Attacher::detach(Attachment& attachment) {
  for (ProbesByFile* probes : attachment.all_probes()) {
    for (auto& [file, each] : *probes) {
      linker_.retire(each);
    }
  }
  attachment = {.interest = attachment.interest};
}

}  // namespace infertrace
