// The events about a process's use of GPUs. Its records may come late and in any order.
#pragma once

#include <string_view>
#include <vector>

#include "model/ids.h"

namespace infertrace {

// How much can be seen, the most first: the devices' own work, or only calls to the driver, with or without
// each kernel's launch.
enum class GpuView : std::uint8_t { Device, Launches, Calls };

// The last two are made by analysis.
enum class GpuKind : std::uint8_t {
  Kernel,
  Copy,
  Memset,
  Call,
  Wait,
  Allocation,
  Release,
  Watched,
  Inference
};

enum class CopyDirection : std::uint8_t {
  Unknown,
  HostToDevice,
  DeviceToHost,
  DeviceToDevice,
  HostToHost,
  PeerToPeer
};

// What a call asks for.
enum class GpuRequest : std::uint8_t {
  Other,
  Launch,
  GraphLaunch,
  Wait,
  Copy,
  BlockingCopy,
  Memset,
  Allocate,
  Free
};

constexpr std::int64_t kUnknownBytes = -1;

struct GpuRecord {
  GpuKind kind = GpuKind::Kernel;
  GpuRequest request = GpuRequest::Other;
  CopyDirection direction = CopyDirection::Unknown;
  bool failed = false;
  std::uint32_t correlation = 0;  // shared by a call and all that it causes
  NameId name = 0;                // of a kernel or a call
  std::int32_t tid = 0;           // of a call
  std::int32_t device = 0;
  std::uint32_t stream = 0;  // for memory, the context
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t bytes = 0;
  std::uint64_t address = 0;
};

// From now on the process is seen in this way, and no longer in any other.
struct GpuWatch {
  ProcessId process = 0;
  GpuView view = GpuView::Device;
  std::int64_t time_ns = 0;
  bool from_the_start = false;  // nothing before `time_ns` was missed
};

struct GpuRecords {
  ProcessId process = 0;
  std::vector<GpuRecord> records;
};

// In the device's view: the records made before this time have been sent, as far as can be told.
struct GpuProgress {
  ProcessId process = 0;
  std::int64_t time_ns = 0;
};

std::string_view name_of(GpuView view);
std::string_view name_of(GpuKind kind);
std::string_view name_of(CopyDirection direction);

}  // namespace infertrace
