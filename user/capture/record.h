// One record from the ring buffer, copied out of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bpf/abi.h"
#include "bpf/gpu_abi.h"

namespace infertrace {

struct Record {
  it_header header{};
  it_values values{};
  it_clocks clocks{};
  std::string text;
  std::uint64_t directory_inode = 0;
  std::string name;
  std::string node;
  std::vector<std::uint64_t> callers;
  std::vector<it_python_frame> python_frames;
  std::vector<it_run> runs;

  void clear() {
    header = {};
    values = {};
    clocks = {};
    text.clear();
    directory_inode = 0;
    name.clear();
    node.clear();
    callers.clear();
    python_frames.clear();
    runs.clear();
  }

  bool has(it_field which) const { return (values.valid & (1U << which)) != 0; }
  bool has_mixed_inputs() const { return (values.valid & (1U << IT_MIXED_INPUTS)) != 0; }

  std::optional<std::uint64_t> field(it_field which) const {
    if (!has(which)) {
      return std::nullopt;
    }
    return values.fields[which];
  }
};

// As the CUPTI agent, or whatever poses as it, sent it.
struct GpuBatch {
  it_gpu_sender sender{};
  std::string bytes;
};

}  // namespace infertrace
