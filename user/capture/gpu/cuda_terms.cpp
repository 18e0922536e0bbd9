#include "capture/gpu/cuda_terms.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace infertrace {
namespace {

// The value of the first entry whose key is a part of `name`.
template <typename Value>
Value first_match(std::string_view name, std::initializer_list<std::pair<std::string_view, Value>> entries) {
  const auto found = std::ranges::find_if(
      entries, [&](const auto& each) { return name.find(each.first) != std::string_view::npos; });
  return found != entries.end() ? found->second : Value{};
}

std::string explain_refusal(unsigned result) {
  enum Result : std::uint8_t {
    OldBusy = 12,
    NotInitialized = 15,
    Virtual = 33,
    Privileges = 35,
    Busy = 39,
    Confidential = 41,
    Mining = 42
  };
  switch (result) {
    case OldBusy:
    case Busy:
      return "another profiler holds CUPTI, such as Nsight, cuda-gdb or torch.profiler; end that one first";
    case NotInitialized:
      return "CUPTI found no GPU, or a driver that is too old for it";
    case Privileges:
      return "the process lacks the privileges for profiling";
    case Virtual:
    case Confidential:
    case Mining:
      return "CUPTI does not work on this kind of GPU, or in its mode";
    default:
      return "CUPTI refused to start, as it does without a GPU";
  }
}

}  // namespace

std::string plain_call_name(std::string name) {
  for (const char* suffix : {"_v", "_pt"}) {
    name.resize(std::min(name.find(suffix), name.size()));
  }
  return name;
}

GpuRequest request_of(std::string_view name) {
  if (name.starts_with("cuGraph") || name.starts_with("cudaGraph")) {
    return name.ends_with("GraphLaunch") ? GpuRequest::GraphLaunch : GpuRequest::Other;
  }
  const bool is_async = name.find("Async") != std::string_view::npos;
  return first_match<GpuRequest>(name, {{"Host", GpuRequest::Other},
                                        {"LaunchKernel", GpuRequest::Launch},
                                        {"LaunchCooperativeKernel", GpuRequest::Launch},
                                        {"Synchronize", GpuRequest::Wait},
                                        {"Memcpy", is_async ? GpuRequest::Copy : GpuRequest::BlockingCopy},
                                        {"Memset", GpuRequest::Memset},
                                        {"MemAlloc", GpuRequest::Allocate},
                                        {"MemCreate", GpuRequest::Allocate},
                                        {"MemFree", GpuRequest::Free},
                                        {"MemRelease", GpuRequest::Free}});
}

CopyDirection direction_of(std::string_view name) {
  return first_match<CopyDirection>(name, {{"HtoD", CopyDirection::HostToDevice},
                                           {"DtoH", CopyDirection::DeviceToHost},
                                           {"DtoD", CopyDirection::DeviceToDevice},
                                           {"Peer", CopyDirection::PeerToPeer}});
}

// An array is memory on a device.
CopyDirection direction_of(unsigned memcpy_kind) {
  using enum CopyDirection;
  constexpr std::array kDirections = {Unknown,        HostToDevice,   DeviceToHost,   HostToDevice,
                                      DeviceToHost,   DeviceToDevice, DeviceToDevice, DeviceToDevice,
                                      DeviceToDevice, HostToHost,     PeerToPeer};
  return memcpy_kind < kDirections.size() ? kDirections.at(memcpy_kind) : Unknown;
}

std::string explain_failure(const it_gpu_status& status) {
  const std::string_view text(status.text, ::strnlen(status.text, sizeof status.text));
  switch (status.state) {
    case IT_GPU_NO_LIBRARY:
      return fmt::format(
          "no usable libcupti was found ({}); install the one for its CUDA version, or start it with "
          "INFERTRACE_CUPTI set to that file",
          text);
    case IT_GPU_UNSUPPORTED:
      return fmt::format("{} is version {}, and only those of CUDA 12 and 13 are supported", text,
                         status.version);
    case IT_GPU_REFUSED:
      return fmt::format("{} (error {} from {})", explain_refusal(status.code), status.code, text);
    case IT_GPU_FATAL:
      return fmt::format("CUPTI shut down with error {}; only a restart of the process brings it back",
                         status.code);
    default:
      return "CUPTI kept its buffers and asked for ever more, so it was stopped";
  }
}

}  // namespace infertrace
