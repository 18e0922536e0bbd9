// Joins one process's GPU records to their launches by correlation id, and those to the inference that was
// open on the launching thread. It takes records in the order of their starts, and bears with a few that are
// late.
#pragma once

#include <functional>

#include "analysis/gpu/inference_history.h"

namespace infertrace {

struct GpuOutput {
  std::function<const NameDefined&(NameId)> name;
  std::function<void(const GpuActivity&)> send;
  std::function<void(const Warning&)> warn;
  // What the run covers.
  std::int64_t start_ns = INT64_MAX;
  std::int64_t stop_ns = INT64_MAX;
};

class GpuJoiner {
 public:
  GpuJoiner(std::shared_ptr<const ProcessDefined> process, const GpuWatch& watch,
            const InferenceHistory& history, const GpuOutput& output);

  void add(const GpuRecord& record);
  // All the work that began before this has been added.
  void mark_watched(std::int64_t time_ns);
  bool covers(const PastInference& inference) const {
    return watch_.from_the_start || inference.totals.start_ns >= watch_.time_ns;
  }
  GpuView view() const { return watch_.view; }
  // Warns if calls were seen to launch kernels, and no kernel was ever seen.
  void finish() const;

 private:
  struct Launch {
    std::uint32_t correlation = 0;
    std::int32_t tid = 0;
    GpuOwner owner = GpuOwner::NoLaunch;
    bool awaits_work = false;
    GpuRequest request = GpuRequest::Other;
    InferenceHistory::Pointer inference;
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::int64_t unwaited_ns = 0;  // the part of the call that is not known to be a wait
  };
  struct Device {
    Coverage busy;
    std::unordered_map<const ModelDefined*, Coverage> owners;
    std::int64_t latest_start_ns = 0;
    std::int64_t watched_ns = 0;  // up to then
    std::int64_t memory_bytes = 0;
  };
  using Block = std::tuple<std::int32_t, std::uint32_t, std::uint64_t>;  // device, context, address

  Launch launch_of(const GpuRecord& call) const;
  bool is_nested(const GpuRecord& call);
  Launch& note_call(const GpuRecord& call);
  Launch& find_launch(std::uint32_t correlation);
  GpuActivity describe(const GpuRecord& record, const Launch& launch) const;
  void add_work(GpuActivity& activity, Launch& launch);
  void add_wait(GpuActivity& activity, Launch& launch);
  void add_hidden_wait(const GpuRecord& copy, Launch& launch);
  void add_memory(GpuActivity& activity, const GpuRecord& record);
  void warn_of_lateness() const;

  std::shared_ptr<const ProcessDefined> process_;
  GpuWatch watch_;
  const InferenceHistory& history_;
  const GpuOutput& output_;
  std::vector<Launch> launches_;  // by the low bits of the id, since CUPTI counts them up
  Launch other_launch_;           // for a record that has no place there
  std::map<std::int64_t, Device> devices_;
  std::unordered_map<std::int64_t, Coverage> waits_;  // by thread
  std::map<Block, std::int64_t> blocks_;
  bool saw_launch_ = false;
  bool saw_kernel_ = false;
};

}  // namespace infertrace
