#include "analysis/tail/call_bands.h"

#include <algorithm>
#include <bit>

namespace infertrace {
namespace {

// This keeps the sums from overflowing.
constexpr std::int64_t kLargestSize = 1LL << 30;

std::optional<std::int64_t> size_of(const SpanBegin& begin) {
  if (!begin.input_shape) {
    return begin.batch;
  }
  std::int64_t size = 1;
  for (const std::int64_t dimension : *begin.input_shape) {
    size = std::min(size * std::clamp<std::int64_t>(dimension, 0, kLargestSize), kLargestSize);
  }
  return size;
}

}  // namespace

// Four for each power of two.
Sums<std::int64_t>& CallBands::band_of(std::int64_t duration_ns) {
  const auto value = static_cast<std::uint64_t>(std::max<std::int64_t>(duration_ns, 4));
  const int shift = static_cast<int>(std::bit_width(value)) - 3;
  return bands_[(4 * shift) + static_cast<int>(value >> shift)];
}

void CallBands::add(const Call& call, const OperatorTable* operators) {
  using enum Sum;
  Sums<std::int64_t>& band = band_of(call.duration_ns);
  ++band[Calls];
  band[Duration] += call.duration_ns;
  // A thread in native code runs on through a pause.
  band[Pause] +=
      std::min(call.circumstances.pause_ns, call.duration_ns - (call.times ? call.times->on_cpu_ns : 0));
  band[OthersTenths] += call.circumstances.others_tenths;
  if (call.circumstances.is_early) {
    ++band[EarlyCalls];
    band[EarlyDuration] += call.duration_ns;
  }
  if (call.times) {
    ++band[TimedCalls];
    band[OnCpu] += call.times->on_cpu_ns;
    band[RunQueue] += call.times->run_queue_ns;
    band[Throttled] += call.times->throttled_ns;
    band[Blocked] += call.blocked_ns();
    band[Switches] += call.times->switches;
    band[MajorFaults] += call.times->major_faults;
    band[MinorFaults] += call.times->minor_faults;
  }
  if (const auto size = size_of(call.begin)) {
    ++band[SizedCalls];
    band[Size] += *size;
  }
  if (operators != nullptr) {
    ++band[DetailedCalls];
    for (const auto& [id, stats] : operators->operators) {
      band.operators_ns[*stats.times.name] += stats.times.self_ns;
    }
  }
}

// A copy that the thread waits for is in both times.
void CallBands::add(const GpuActivity& inference) {
  Sums<std::int64_t>& band = band_of(inference.duration_ns);
  ++band[Sum::GpuCalls];
  band[Sum::GpuWait] += std::max(inference.wait_ns, inference.overhang_ns == 0 ? inference.copy_ns : 0);
}

void CallBands::merge(const CallBands& other) {
  for (const auto& [index, band] : other.bands_) {
    bands_[index].add(band);
  }
}

Sums<std::int64_t> CallBands::total() const {
  Sums<std::int64_t> total;
  for (const auto& [index, band] : bands_) {
    total.add(band);
  }
  return total;
}

Sums<double> CallBands::between(double from_rank, double to_rank) const {
  Sums<double> sums;
  double rank = 0;
  for (const auto& [index, band] : bands_) {
    const auto calls = static_cast<double>(band[Sum::Calls]);
    if (const double taken = std::min(rank + calls, to_rank) - std::max(rank, from_rank); taken > 0) {
      sums.add(band, taken / calls);
    }
    rank += calls;
  }
  return sums;
}

}  // namespace infertrace
