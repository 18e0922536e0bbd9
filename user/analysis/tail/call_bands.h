// Sums of all that may explain a call's time, kept apart for narrow bands of latency. So the slowest calls
// can be compared with the median ones afterwards, in bounded memory and also across processes.
#pragma once

#include <array>
#include <map>

#include "analysis/call.h"
#include "analysis/gpu/gpu_activity.h"

namespace infertrace {

enum class Sum : std::uint8_t {
  Calls,
  Duration,
  Pause,
  OthersTenths,
  EarlyCalls,
  EarlyDuration,
  TimedCalls,
  OnCpu,
  RunQueue,
  Throttled,
  Blocked,
  Switches,
  MajorFaults,
  MinorFaults,
  SizedCalls,
  Size,  // the elements of the input, or else its batch size
  DetailedCalls,
  GpuCalls,
  GpuWait,
  Count
};

template <typename Number>
struct Sums {
  std::array<Number, static_cast<std::size_t>(Sum::Count)> values{};
  std::map<std::string_view, Number> operators_ns;  // self times

  Number& operator[](Sum sum) { return values.at(static_cast<std::size_t>(sum)); }
  Number operator[](Sum sum) const { return values.at(static_cast<std::size_t>(sum)); }

  ThreadTimes thread_times() const {
    const Sums& self = *this;
    return {self[Sum::OnCpu],    self[Sum::RunQueue],    self[Sum::Throttled],
            self[Sum::Switches], self[Sum::MajorFaults], self[Sum::MinorFaults]};
  }

  void add(const Sums<std::int64_t>& other, Number weight = 1) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      values.at(index) += weight * static_cast<Number>(other.values.at(index));
    }
    for (const auto& [name, self_ns] : other.operators_ns) {
      operators_ns[name] += weight * static_cast<Number>(self_ns);
    }
  }
};

class CallBands {
 public:
  void add(const Call& call, const OperatorTable* operators);
  // The totals of an inference's GPU work.
  void add(const GpuActivity& inference);
  void merge(const CallBands& other);

  Sums<std::int64_t> total() const;
  // Of the calls from one rank up to another, counted from the slowest. A band that is cut counts in part.
  Sums<double> between(double from_rank, double to_rank) const;

 private:
  Sums<std::int64_t>& band_of(std::int64_t duration_ns);

  std::map<int, Sums<std::int64_t>, std::greater<>> bands_;
};

}  // namespace infertrace
