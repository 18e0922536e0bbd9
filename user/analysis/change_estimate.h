// How much one figure differs between two sets of runs, and how sure that is.
#pragma once

#include "analysis/comparison.h"

namespace infertrace {

// One model or operator in one run.
struct RunSample {
  const BlockSeries* series = nullptr;
  std::int64_t observed_ns = 0;
};

using Side = std::vector<RunSample>;

Change estimate_change(Metric metric, const Side& before, const Side& after, double confidence);

}  // namespace infertrace
