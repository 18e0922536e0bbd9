// Reads the type and node name of each kernel of an ONNX Runtime session, from its private layout.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace infertrace {

struct OrtKernel {
  std::uint64_t index = 0;
  std::string type;
  std::string node;
};

// `state` is a SessionState that has a kernel at `known_index`. Empty if the layout does not hold.
std::vector<OrtKernel> read_ort_kernels(pid_t pid, std::uint64_t state, std::uint64_t known_index);

}  // namespace infertrace
