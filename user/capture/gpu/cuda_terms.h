// What CUDA's names and CUPTI's numbers mean.
#pragma once

#include <string>

#include "bpf/gpu_abi.h"
#include "model/gpu_event.h"

namespace infertrace {

// "cudaLaunchKernel_ptsz_v7000" gives "cudaLaunchKernel".
std::string plain_call_name(std::string name);
// Takes a plain name. Records are joined by their ids, so a call that this doesn't know loses no work.
GpuRequest request_of(std::string_view name);
CopyDirection direction_of(std::string_view name);
CopyDirection direction_of(unsigned memcpy_kind);

// Why the agent collects nothing, and the fix.
std::string explain_failure(const it_gpu_status& status);

}  // namespace infertrace
