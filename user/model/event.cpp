#include "model/event.h"

#include <array>

namespace infertrace {
namespace {

template <typename Enum, typename... Names>
std::string_view pick(Enum value, Names... names) {
  return std::array{names...}.at(static_cast<std::size_t>(value));
}

}  // namespace

std::string_view name_of(SpanKind kind) {
  return pick(kind, "inference", "load", "custom", "operator", "module");
}

std::string_view name_of(Timing timing) {
  return pick(timing, "complete", "lower_bound", "submit");
}

std::string_view name_of(Outcome outcome) {
  return pick(outcome, "ok", "error", "exception", "unknown");
}

std::string_view name_of(ModelSource source) {
  return pick(source, "load", "memory", "mapping", "command_line", "placeholder", "java", "object");
}

std::string_view name_of(Placement placement) {
  return pick(placement, "caller", "worker", "unassigned", "outside");
}

std::string_view name_of(GapReason reason) {
  return pick(reason, "fork", "new_code", "java_agent");
}

std::string_view name_of(LossCause cause) {
  return pick(cause, "ring_full", "unfinished", "too_many_open_calls", "process_events", "slow_output",
              "unidentified", "window_ended", "gpu_ring_full", "gpu_dropped", "gpu_untimed", "gpu_malformed");
}

std::string_view name_of(GpuView view) {
  return pick(view, "device", "launches", "calls");
}

std::string_view name_of(GpuKind kind) {
  return pick(kind, "kernel", "copy", "memset", "cuda_call", "wait", "allocation", "release", "watched",
              "inference");
}

std::string_view name_of(CopyDirection direction) {
  return pick(direction, "unknown", "host_to_device", "device_to_host", "device_to_device", "host_to_host",
              "peer_to_peer");
}

}  // namespace infertrace
