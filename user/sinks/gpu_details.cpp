#include "sinks/gpu_details.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/duration.h"
#include "base/signature.h"
#include "base/text.h"
#include "sinks/summary_grids.h"

namespace infertrace {
namespace {

constexpr std::size_t kRowsShown = 8;
constexpr std::size_t kKernelNameWidth = 64;

std::string bytes_text(std::optional<std::int64_t> bytes) {
  return bytes ? quantity(static_cast<double>(*bytes)) + "B" : "-";
}

std::string percent(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? three_digits(100.0 * static_cast<double>(part) / static_cast<double>(whole)) + "%" : "-";
}

// A kernel's signature can run to thousands of characters.
std::string short_name(std::string_view name) {
  const std::string bare = name.ends_with(')') ? bare_name(name) : "";
  return shorten(printable(bare.empty() ? name : bare), kKernelNameWidth);
}

// `last` heads the column that `last_cell` fills.
void add_grid(Details& details, const char* caption, const char* title, const GpuTallies& tallies,
              bool is_timed, const char* last, const auto& last_cell) {
  const std::vector<GpuTally> top = tallies.top();
  if (top.empty()) {
    return;
  }
  OperatorGrid& grid = details.grids.emplace_back(caption, std::vector<GridRow>(1),
                                                  top.size() - std::min(top.size(), kRowsShown));
  for (const char* heading : {title, "COUNT", "MEAN", "TOTAL", last}) {
    grid.rows[0].push_back({heading, Emphasis::Heading});
  }
  const auto time = [&](std::int64_t time_ns) { return is_timed ? format_duration(time_ns) : "-"; };
  for (std::size_t index = 0; index < top.size() - grid.left_out; ++index) {
    const GpuTally& each = top[index];
    grid.rows.push_back({{"  " + short_name(each.name)},
                         {std::to_string(each.count)},
                         {time(each.total_ns / static_cast<std::int64_t>(each.count))},
                         {time(each.total_ns)},
                         {last_cell(each)}});
  }
}

void add_kernels(Details& details, const char* caption, const char* title, const GpuWork& work) {
  const std::int64_t whole_ns = work.kernels.total().total_ns;
  add_grid(details, caption, title, work.kernels, true, "SHARE",
           [&](const GpuTally& each) { return percent(each.total_ns, whole_ns); });
}

void add_copies(Details& details, const GpuWork& work) {
  add_grid(details, "Copies", "  COPY", work.copies, work.is_timed(), "BYTES",
           [](const GpuTally& each) { return bytes_text(each.known_bytes()); });
}

void add_calls(Details& details, const GpuWork& work) {
  add_grid(details, "CUDA calls", "  CUDA CALL", work.calls, true, "ERR",
           [](const GpuTally& each) { return std::to_string(each.errors); });
}

// Where only the driver's calls are seen, they are what is counted.
std::string counts(const GpuWork& work) {
  std::vector<std::string> parts;
  const auto add = [&](std::uint64_t count, const char* one, const char* several) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}", count, count == 1 ? one : several));
    }
  };
  add(work.kernels.total().count, "kernel", "kernels");
  add(work.is_timed() ? 0 : work.launches, "kernel launch", "kernel launches");
  add(work.graph_launches, "graph launch", "graph launches");
  add(work.copies.total().count, "copy", "copies");
  add(work.memsets.count, "memset", "memsets");
  add(work.allocations.count, "allocation", "allocations");
  add(work.frees, "free", "frees");
  add(work.waits, "wait", "waits");
  return parts.empty() ? "nothing" : join(parts, ", ");
}

void describe_inferences(const ModelGpu& gpu, std::vector<std::string>& sentences) {
  const auto inferences = static_cast<std::int64_t>(gpu.inferences);
  const std::string wait = format_duration(gpu.wait_ns / inferences);
  sentences.push_back(
      gpu.work.is_timed()
          ? fmt::format("a mean inference keeps the GPU busy for {} ({} of its latency), and waits {} for it",
                        format_duration(gpu.busy_ns / inferences), percent(gpu.busy_ns, gpu.latency_ns), wait)
          : fmt::format("a mean inference waits {} for the GPU; how long the GPU was busy is unknown", wait));
  if (const Histogram& times = gpu.end_to_end_ns; gpu.early_returns > 0 && times.count() > 0) {
    sentences.push_back(
        fmt::format("{} of {} returned before the GPU was done; end to end: p50 {}, p99 {}, max {}",
                    gpu.early_returns, gpu.inferences, format_duration(times.percentile(50)),
                    format_duration(times.percentile(99)), format_duration(times.max())));
  }
}

}  // namespace

Details gpu_details(const Stats& stats) {
  Details details;
  if (!stats.gpu) {
    return details;
  }
  const ModelGpu& gpu = *stats.gpu;
  details.sentences.push_back(
      fmt::format("GPU: {} in {}", counts(gpu.work), counted(gpu.inferences, "inference")));
  if (gpu.inferences > 0 && gpu.work.calls.total().count > 0) {
    describe_inferences(gpu, details.sentences);
  }
  if (gpu.inferred.calls.total().count > 0) {
    details.sentences.push_back(fmt::format(
        "inferred, and counted as unattributed: {}{} from other threads while only this model ran",
        counts(gpu.inferred),
        gpu.inferred.is_timed() ? " (" + format_duration(gpu.inferred.total_ns()) + ")" : ""));
  }
  add_kernels(details, "Kernels", "  KERNEL", gpu.work);
  add_copies(details, gpu.work);
  return details;
}

Details device_details(const DeviceRow& row) {
  const std::string process = printable(fmt::format("{} (pid {})", row.process->name, row.process->pid));
  if (!row.device) {
    Details details{
        "CUDA calls of " + process,
        {fmt::format("waited {} in all; unattributed: {}, waited {}", format_duration(row.work.wait_ns),
                     counts(row.unattributed), format_duration(row.unattributed.wait_ns))}};
    add_calls(details, row.work);
    return details;
  }
  const Histogram& gaps = row.idle_gaps_ns;
  Details details{
      fmt::format("GPU {} of {}", *row.device, process),
      {fmt::format("busy for {} of {} ({}) with {}", format_duration(row.work.busy_ns),
                   format_duration(row.watched_ns),
                   percent(std::min(row.work.busy_ns, row.watched_ns), row.watched_ns), counts(row.work)),
       fmt::format("{}{}; memory {} now, {} at its peak", counted(gaps.count(), "idle gap"),
                   gaps.count() > 0 ? ", the longest " + format_duration(gaps.max()) : "",
                   bytes_text(row.memory_bytes), bytes_text(row.peak_memory_bytes)),
       fmt::format("unattributed: {}, busy for {}{}", counts(row.unattributed),
                   format_duration(row.unattributed.busy_ns),
                   row.without_launch > 0 ? fmt::format("; the launch of {} was not seen", row.without_launch)
                                          : "")}};
  add_kernels(details, "Unattributed kernels", "  UNATTRIBUTED KERNEL", row.unattributed);
  return details;
}

}  // namespace infertrace
