// What the table and HTML say about GPU work, in printable sentences and grids.
#pragma once

#include "analysis/summary.h"
#include "sinks/operator_grids.h"

namespace infertrace {

struct Details {
  std::string title;
  std::vector<std::string> sentences;
  std::vector<OperatorGrid> grids;
};

Details gpu_details(const Stats& stats);
Details device_details(const DeviceRow& row);

}  // namespace infertrace
