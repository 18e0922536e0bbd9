// The GPU's parts of the JSON output.
#pragma once

#include "analysis/summary.h"
#include "sinks/json_line.h"

namespace infertrace {

Json gpu_json(const ModelGpu& gpu);
// The fields `devices` and `cuda`.
Json devices_json(const std::vector<DeviceRow>& rows);
Json gpu_inference_json(const GpuActivity& inference);

}  // namespace infertrace
