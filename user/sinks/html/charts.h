// Charts as inline SVG, which needs no script. They hold no text from a target.
#pragma once

#include <string>

#include "sinks/html/call_series.h"

namespace infertrace {

// Each needs at least one successful call.
std::string histogram_chart(const Histogram& latency_ns);
std::string time_chart(const CallSeries& series, const Histogram& latency_ns);
std::string batch_chart(const CallSeries& series, const Histogram& latency_ns);

}  // namespace infertrace
