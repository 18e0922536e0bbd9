#include "sinks/json_gpu.h"

namespace infertrace {
namespace {

constexpr std::size_t kKernelsListed = 100;

Json timed_list(const GpuTallies& tallies, std::size_t most, bool with_errors) {
  Json list = Json::array();
  for (const GpuTally& each : tallies.top()) {
    if (list.size() == most) {
      break;
    }
    Json& out = list.emplace_back(Json{{"name", each.name},
                                       {"calls", each.count},
                                       {"total_ns", each.total_ns},
                                       {"mean_ns", each.total_ns / static_cast<std::int64_t>(each.count)}});
    if (with_errors) {
      out["errors"] = each.errors;
    }
  }
  return list;
}

Json device_work(const GpuWork& work) {
  Json directions = Json::object();
  for (const GpuTally& each : work.copies.top()) {
    directions[std::string(each.name)] = {{"copies", each.count},
                                          {"bytes", or_null(each.known_bytes())},
                                          {"total_ns", or_null(work.timed(each.total_ns))}};
  }
  const GpuTally copies = work.copies.total();
  return {{"kernels", or_null(work.known_kernels())},
          {"copies", copies.count},
          {"memsets", work.memsets.count},
          {"copy_bytes", or_null(copies.known_bytes())},
          {"busy_ns", or_null(work.timed(work.busy_ns))},
          {"total_ns", or_null(work.timed(work.total_ns()))},
          {"copies_by_direction", directions},
          {"allocations", work.allocations.count},
          {"allocated_bytes", or_null(work.allocations.known_bytes())},
          {"frees", work.frees},
          {"top_kernels", timed_list(work.kernels, kKernelsListed, false)}};
}

Json host_work(const GpuWork& work) {
  return {{"launches", or_null(work.known_launches())},
          {"graph_launches", work.graph_launches},
          {"waits", work.waits},
          {"wait_ns", work.wait_ns},
          {"calls", timed_list(work.calls, SIZE_MAX, true)}};
}

Json process_of(const DeviceRow& row) {
  return {{"pid", row.process->pid}, {"process", row.process->name}, {"host", row.process->host}};
}

Json device_row(const DeviceRow& row) {
  const Histogram& gaps = row.idle_gaps_ns;
  const auto measured = [&](const Json& value) { return row.device ? value : Json(); };
  Json out = process_of(row);
  out["id"] = or_null(row.device);
  out.update(device_work(row.work));
  out.update({{"watched_ns", measured(row.watched_ns)},
              {"utilization", or_null(row.utilization())},
              {"idle_gaps", measured({{"count", gaps.count()},
                                      {"total_ns", gaps.sum()},
                                      {"max_ns", gaps.count() > 0 ? Json(gaps.max()) : Json()}})},
              {"memory_bytes", measured(row.memory_bytes)},
              {"peak_memory_bytes", measured(row.peak_memory_bytes)},
              {"unattributed", device_work(row.unattributed)}});
  out["unattributed"]["without_launch"] = measured(row.without_launch);
  return out;
}

}  // namespace

Json gpu_json(const ModelGpu& gpu) {
  Json out = {{"view", name_of(gpu.work.view)}};
  out.update(device_work(gpu.work));
  out.update(host_work(gpu.work));
  // A share of the unattributed union would not be a union of its own.
  Json inferred = device_work(gpu.inferred);
  inferred.erase("busy_ns");
  out.update(
      {{"inferences", gpu.inferences},
       {"inference_ns",
        {{"latency", gpu.latency_ns}, {"busy", or_null(gpu.work.timed(gpu.busy_ns))}, {"wait", gpu.wait_ns}}},
       {"early_returns", gpu.work.is_timed() ? Json(gpu.early_returns) : Json()},
       {"end_to_end_ns", gpu.work.is_timed() ? latency_json(gpu.end_to_end_ns) : Json()},
       {"inferred", inferred}});
  return out;
}

Json devices_json(const std::vector<DeviceRow>& rows) {
  Json devices = Json::array();
  Json cuda = Json::array();
  for (const DeviceRow& row : rows) {
    if (row.device || !row.work.is_timed()) {
      devices.push_back(device_row(row));
    }
    if (!row.device) {
      Json& out = cuda.emplace_back(process_of(row));
      out["view"] = name_of(row.work.view);
      out.update(host_work(row.work));
      out["unattributed"] = host_work(row.unattributed);
    }
  }
  return {{"devices", devices}, {"cuda", cuda}};
}

Json gpu_inference_json(const GpuActivity& inference) {
  const auto measured = [&](std::int64_t value) {
    return inference.view == GpuView::Device ? Json(value) : Json();
  };
  return {
      {"id", inference.inference},
      {"pid", inference.process->pid},
      {"model", inference.model->name},
      {"kernels", measured(inference.kernels)},
      {"busy_ns", measured(inference.busy_ns)},
      {"copy_bytes", measured(inference.bytes)},
      {"copy_ns", measured(inference.copy_ns)},
      {"wait_ns", inference.wait_ns},
      {"end_to_end_ns",
       inference.overhang_ns != kUnknownTime ? Json(inference.duration_ns + inference.overhang_ns) : Json()}};
}

}  // namespace infertrace
