#include "capture/attacher.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "capture/plan_report.h"
#include "capture/proc.h"
#include "capture/uprobe_link.h"
#include "capture/wanted_functions.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

// Each perf-event link takes about 0.1 s to remove, one after another. --probe gets a smaller share, so
// that a wide glob leaves room for the runtimes.
constexpr std::size_t kMaxPerfLinks = 512;
constexpr std::size_t kMaxPerfLinksWithCustom = 128;

bool has_moved(const MappedFile& file) {
  return identify_file(file.open_path) != file.id;
}

// After an overlay file system copies a library up, its name leads to the copy while the process still runs
// the original. The kernel accepts probes on the copy, and they never fire.
bool breakpoint_is_missing(pid_t thread, const MappedFile& file, const Site& site) {
  constexpr std::byte kBreakpointStart{kHostArch == Arch::X8664 ? 0xcc : 0xa0};
  const std::uint64_t distance = site.offset - file.offset;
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
  Refreshed result = plan_new_files(space, attachment);
  attachment.serves_user |= result.adds_for_user;
  attachment.thread = target.thread;
  route_gpu(target, attachment);
  SitesByFile chosen = choose_sites(target, wanted_functions(attachment), attachment);

  // Whatever can end a call is armed before whatever begins one.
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
  for (const MappedFile* file : order) {
    const auto attached = attach_file(target, *file, std::move(chosen[file->id]), attachment);
    if (!attached && has_moved(*file)) {
      result.incomplete = true;
    } else if (!attached) {
      sink_.accept(Warning{"attach_failed", fmt::format("calls in {} of process {} are not seen: {}",
                                                        file->path, target.pid, attached.error().message)});
    }
  }
  return result;
}

// A link is to an inode. Were the file rewritten and loaded again, the kernel would put the old probes into
// the middle of the new instructions, so the links of an unloaded library are gone before this returns.
// After an exec that is not worth the wait.
void Attacher::retire_unmapped(const AddressSpace& space, Attachment& attachment) {
  const auto unmapped = [&](const auto& entry) { return space.find(entry.first) == nullptr; };
  bool must_wait = false;
  for (auto& entry : attachment.probes) {
    if (unmapped(entry)) {
      must_wait |= attachment.plans.contains(entry.first);
      attachment.closing_inodes.insert(entry.first.inode);
      retire(entry.second);
    }
  }
  std::erase_if(attachment.probes, unmapped);
  std::erase_if(attachment.plans, unmapped);
  must_wait |= std::ranges::any_of(space.files(), [&](const MappedFile& file) {
    return attachment.closing_inodes.contains(file.id.inode);
  });
  if (must_wait) {
    closer_.finish();
    attachment.closing_inodes.clear();
  }
}

void Attacher::retire(FileProbes& probes) {
  perf_links_ -= probes.perf_links;
  closer_.close_later(std::move(probes.links));
  closer_.close_later(std::move(probes.semaphore_links));
}

void Attacher::lower_semaphores(Attachment& attachment) {
  for (auto& [file, probes] : attachment.probes) {
    closer_.close_later(std::exchange(probes.semaphore_links, {}));
  }
}

// A program may name the agent only once it runs. The driver's probes then cost time and add nothing.
void Attacher::route_gpu(AttachTarget target, Attachment& attachment) {
  const bool probed_driver = attachment.gpu.probes_driver;
  gpu_routes_.choose(target.pid, target.thread, attachment.gpu);
  for (const auto& [file, plan] : attachment.plans) {
    if (probed_driver && !attachment.gpu.probes_driver && plan->is_gpu_driver()) {
      retire(attachment.probes[file]);
      attachment.probes.erase(file);
      closer_.finish();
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
Attacher::SitesByFile Attacher::choose_sites(AttachTarget target,
                                             const std::vector<const FunctionPlan*>& functions,
                                             Attachment& attachment) {
  const bool by_perf = method_for(target) == AttachMethod::PerfEvent;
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
    std::vector<ActiveSite> sites = sites_.add(*function);
    const bool table_full = sites.empty();
    std::erase_if(sites, [&](const ActiveSite& site) {
      return attachment.probes[site.site.file].sites.contains(site.id);
    });
    const std::size_t limit = function->custom_name.empty() ? kMaxPerfLinks : kMaxPerfLinksWithCustom;
    if (table_full || (by_perf && !sites.empty() && perf_links_ + added.size() + sites.size() > limit)) {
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

Result<> Attacher::attach_file(AttachTarget target, const MappedFile& file, std::vector<ActiveSite> sites,
                               Attachment& attachment) {
  const Fd opened = TRY(open_mapped_file(file));
  std::ranges::stable_partition(sites, [](const ActiveSite& each) { return !each.is_entry; });
  FileProbes& probes = attachment.probes[file.id];
  std::vector<ProbePoint> points;
  for (const ActiveSite& each : sites) {
    points.push_back({each.site.offset, each.id, each.site.semaphore_offset});
    probes.sites.insert(each.id);
  }
  const auto with_semaphore = std::ranges::stable_partition(points, [](const ProbePoint& each) { return each.semaphore_offset == 0; });
  TRY(link(target, opened, {points.begin(), with_semaphore.begin()}, probes));
  TRY(link(target, opened, with_semaphore, probes));
  if (breakpoint_is_missing(target.thread, file, sites.back().site)) {
    return fail(
        "the probes did not reach its memory, as happens when an overlay file system has copied the "
        "file up; restart the process to trace it");
  }
  return {};
}

Result<> Attacher::link(AttachTarget target, const Fd& file, std::span<const ProbePoint> points, FileProbes& probes) {
  const AttachMethod method = method_for(target);
  const int program = tracer_.site_program(method);
  for (std::size_t index = 0; index < points.size(); index += method == AttachMethod::Multi ? points.size() : 1) {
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
AttachMethod Attacher::method_for(AttachTarget target) const {
  return target.thread == target.pid ? tracer_.attach_method() : AttachMethod::PerfEvent;
}

void Attacher::detach(Attachment& attachment) {
  for (auto& [file, probes] : attachment.probes) {
    retire(probes);
  }
  attachment = {.python_methods = attachment.python_methods};
}

}  // namespace infertrace
