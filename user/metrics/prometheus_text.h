// Prometheus's text format, version 0.0.4.
#pragma once

#include "metrics/metric.h"

namespace infertrace {

std::string prometheus_text(const MetricSnapshot& snapshot);

}  // namespace infertrace
