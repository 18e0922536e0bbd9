// The plain numbers of a GPU activity, in the order of their columns in itrace.proto.
#pragma once

#include <array>

#include "analysis/gpu/gpu_activity.h"
#include "recording/schema.h"

namespace infertrace {

struct GpuColumn {
  std::int64_t GpuActivity::* member;
  bool is_step = false;  // it holds the change from the activity before
};

constexpr std::array<GpuColumn, 15> kGpuColumns = {{{&GpuActivity::tid},
                                                    {&GpuActivity::device},
                                                    {&GpuActivity::stream},
                                                    {&GpuActivity::correlation, true},
                                                    {&GpuActivity::start_ns, true},
                                                    {&GpuActivity::duration_ns},
                                                    {&GpuActivity::bytes},
                                                    {&GpuActivity::busy_ns},
                                                    {&GpuActivity::owner_busy_ns},
                                                    {&GpuActivity::idle_ns},
                                                    {&GpuActivity::wait_ns},
                                                    {&GpuActivity::memory_bytes},
                                                    {&GpuActivity::kernels},
                                                    {&GpuActivity::copy_ns},
                                                    {&GpuActivity::overhang_ns}}};
constexpr std::size_t kGpuColumnsEnd = schema::Gpu::FirstNumber + kGpuColumns.size();

}  // namespace infertrace
