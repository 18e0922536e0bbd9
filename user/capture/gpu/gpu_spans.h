// Turns one process's batches from the CUPTI agent, or its calls to the driver, into events. A batch is
// untrusted.
#pragma once

#include <functional>
#include <unordered_map>

#include "capture/call_pairer.h"
#include "capture/gpu/gpu_clock.h"
#include "capture/process_scope.h"

namespace infertrace {

struct GpuSupport {
  GpuView driver_view = GpuView::Calls;
  std::function<std::optional<pid_t>(it_own_thread)> visible_tid;
  std::function<void(pid_t)> give_up_agent;
};

enum class AgentPhase : std::uint8_t { Silent, Collecting, Stopped, Failed };

class GpuSpans {
 public:
  GpuSpans(ProcessScope& scope, const GpuSupport& support) : scope_(scope), support_(support) {}

  void handle(const GpuBatch& batch);
  void driver_call_ended(const Frame& frame, const FrameEnd& end);
  // No more batches will come.
  void finish();
  AgentPhase phase() const { return phase_; }

 private:
  struct Name {
    NameId id = 0;
    GpuRequest request = GpuRequest::Other;
  };
  struct AgentName {
    std::string text;
    Name name;  // made on first use, when its kind is known
  };

  void read_status(const it_gpu_status& status);
  void begin_watch(const it_gpu_status& status);
  void read_items(std::string_view bytes, bool has_own_ids);
  std::optional<GpuRecord> convert(const it_gpu_item& item);
  void define(std::uint64_t key, std::string_view text);
  Name name_of(const it_gpu_item& item);
  Name call_name(const std::string& text);
  void translate_threads(std::vector<GpuRecord>& records) const;

  ProcessScope& scope_;
  const GpuSupport& support_;
  AgentPhase phase_ = AgentPhase::Silent;
  bool watches_driver_ = false;
  GpuClock clock_;
  std::int64_t clock_offset_ns_ = 0;  // from the process's time namespace to the tracer's
  std::unordered_map<std::uint64_t, AgentName> names_;
  std::size_t name_bytes_ = 0;
};

}  // namespace infertrace
