#include "analysis/tail/tail.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

using enum Sum;

constexpr std::int64_t kFewestCalls = 5;
constexpr double kMarkedRatio = 1.5;
constexpr double kMainShare = 0.6;
// Any machine now and then holds up a thread for less than this, so only a cause in the call itself is named.
constexpr double kSchedulingNoiseNs = 1e6;
constexpr double kNoiseNs = 5e4;
// What one fault can be blamed for.
constexpr double kMinorFaultNs = 2e3;
constexpr double kMajorFaultNs = 1e7;

struct Finding {
  TailCause cause;
  std::string evidence;
};
using Diagnosis = std::optional<Finding>;

std::string time_text(double duration_ns) {
  return format_duration(std::llround(duration_ns));
}

// The slowest calls beside the median ones.
class Contrast {
 public:
  Contrast(Sums<double> slow, Sums<double> usual) : slow_(std::move(slow)), usual_(std::move(usual)) {}

  double usual_ns() const { return usual(Duration, Calls); }
  double extra_ns() const { return extra(Duration, Calls); }

  // A cause that brings on the signs of others comes before them.
  Diagnosis find_cause() const {
    for (const auto test : {&Contrast::larger_input, &Contrast::warmup, &Contrast::gpu}) {
      if (Diagnosis verdict = (this->*test)()) {
        return verdict;
      }
    }
    for (const auto test :
         {&Contrast::pause, &Contrast::throttling, &Contrast::overlap, &Contrast::contention,
          &Contrast::faults, &Contrast::one_operator, &Contrast::blocking}) {
      if (Diagnosis verdict = extra_ns() >= kSchedulingNoiseNs ? (this->*test)() : std::nullopt) {
        return verdict;
      }
    }
    return std::nullopt;
  }

  std::string split_text() const {
    if (slow_[TimedCalls] == 0) {
      return "";
    }
    return fmt::format(", {} of it on a CPU, {} waiting for one and {} blocked", percent(share(OnCpu)),
                       percent(share(RunQueue)), percent(share(Blocked)));
  }

 private:
  static double mean(const Sums<double>& sums, Sum sum, Sum count) {
    return sums[count] > 0 ? sums[sum] / sums[count] : 0;
  }
  static std::string percent(double share) {
    return fmt::format("{:.0f}%", 100 * std::clamp(share, 0.0, 1.0));
  }
  static Diagnosis if_main(double share, TailCause cause, std::string_view what) {
    return share >= kMainShare ? Diagnosis({cause, fmt::format("{} of it {}", percent(share), what)})
                               : std::nullopt;
  }

  double slow(Sum sum, Sum count) const { return mean(slow_, sum, count); }
  double usual(Sum sum, Sum count) const { return mean(usual_, sum, count); }
  double extra(Sum sum, Sum count) const {
    return slow_[count] > 0 && usual_[count] > 0 ? slow(sum, count) - usual(sum, count) : 0;
  }
  double share(Sum sum, Sum count = TimedCalls) const { return extra(sum, count) / extra_ns(); }

  Diagnosis warmup() const {
    const double early_ns = (slow_[EarlyDuration] - (slow_[EarlyCalls] * usual_ns())) / slow_[Calls];
    return if_main(early_ns / extra_ns(), TailCause::Warmup,
                   "in the model's first calls, while it warmed up");
  }

  // Time may grow with the square of the size. A longer call waits longer, but not out of
  // proportion.
  Diagnosis larger_input() const {
    const double ratio =
        extra(Size, SizedCalls) > 0 ? slow(Size, SizedCalls) / std::max(usual(Size, SizedCalls), 1.0) : 1;
    const auto undue_ns = [&](Sum wait) {
      return std::max(slow(wait, TimedCalls) - (usual(wait, TimedCalls) * ratio), 0.0);
    };
    const double undue_wait_ns = undue_ns(RunQueue) + std::max(undue_ns(Blocked), extra(Pause, Calls));
    const double explained_ns = std::min(usual_ns() * ((ratio * ratio) - 1), extra_ns() - undue_wait_ns);
    if (ratio < kMarkedRatio || explained_ns < kMainShare * extra_ns()) {
      return std::nullopt;
    }
    return Finding{TailCause::LargerInput, fmt::format("with inputs {} times as large", three_digits(ratio))};
  }

  Diagnosis gpu() const {
    return if_main(share(GpuWait, GpuCalls), TailCause::Gpu, "waiting for the GPU or its copies");
  }
  Diagnosis pause() const {
    return if_main(share(Pause, Calls), TailCause::JvmPause, "in the JVM's pauses for garbage collection");
  }
  Diagnosis contention() const {
    return if_main(share(RunQueue), TailCause::CpuContention, "waiting for a CPU that others were using");
  }
  Diagnosis blocking() const {
    return if_main(share(Blocked), TailCause::Blocking, "blocked, as on a lock, I/O or other threads");
  }

  Diagnosis throttling() const {
    return 2 * share(Throttled) >= share(RunQueue) ? if_main(share(RunQueue), TailCause::CgroupThrottling,
                                                             "waiting for a CPU; the cgroup was throttled")
                                                   : std::nullopt;
  }

  // Sharing can at most about multiply the time by the number of those who share.
  Diagnosis overlap() const {
    const double others = slow(OthersTenths, Calls) / 10;
    const double usually = usual(OthersTenths, Calls) / 10;
    const bool shares_cpus = slow_[TimedCalls] == 0 || share(RunQueue) + share(OnCpu) >= kMainShare;
    if (!shares_cpus || others < (kMarkedRatio * usually) + 0.5 ||
        usual_ns() * (others - usually) * 2 < kMainShare * extra_ns() * (usually + 1)) {
      return std::nullopt;
    }
    return Finding{
        TailCause::Overlap,
        fmt::format("with {:.1f} other inferences running in the process, against {:.1f}", others, usually)};
  }

  Diagnosis faults() const {
    const double major = extra(MajorFaults, TimedCalls);
    const double minor = extra(MinorFaults, TimedCalls);
    if (major >= 1 && share(Blocked) + share(OnCpu) >= kMainShare && major * kMajorFaultNs >= extra_ns()) {
      return Finding{TailCause::PageFaults,
                     fmt::format("with {:.0f} more page faults that read from a disk", major)};
    }
    if (share(OnCpu) >= kMainShare && minor * kMinorFaultNs >= kMainShare * extra_ns()) {
      return Finding{TailCause::PageFaults, fmt::format("with {:.0f} more page faults", minor)};
    }
    return std::nullopt;
  }

  // One that takes most of every call would get the blame for anything, so its share must have grown.
  Diagnosis one_operator() const {
    if (slow_[DetailedCalls] < 0.99 * slow_[Calls] || usual_[DetailedCalls] < 0.99 * usual_[Calls]) {
      return std::nullopt;
    }
    for (const auto& [name, total_ns] : slow_.operators_ns) {
      const auto found = usual_.operators_ns.find(name);
      const double before_ns = found != usual_.operators_ns.end() ? found->second / usual_[DetailedCalls] : 0;
      const double part = ((total_ns / slow_[Calls]) - before_ns) / extra_ns();
      if (part >= kMainShare && part >= (before_ns / usual_ns()) + 0.1) {
        return if_main(part, TailCause::Operator, fmt::format("in the operator {}", name));
      }
    }
    return std::nullopt;
  }

  Sums<double> slow_;
  Sums<double> usual_;
};

}  // namespace

std::string_view name_of(TailCause cause) {
  constexpr std::array<std::string_view, 10> kNames = {
      "cpu_contention", "cgroup_throttling", "page_faults", "blocking", "larger_input",
      "warmup",         "overlap",           "operator",    "gpu",      "jvm_pause"};
  return kNames.at(static_cast<std::size_t>(cause));
}

Tail explain_tail(const CallBands& bands) {
  const std::int64_t calls = bands.total()[Calls];
  if (calls < kFewestCalls) {
    return {.text = "too few calls to compare"};
  }
  const std::int64_t slow_calls = (calls + 99) / 100;
  const auto all = static_cast<double>(calls);
  const Contrast contrast(bands.between(0, static_cast<double>(slow_calls)),
                          bands.between(0.45 * all, 0.55 * all));
  Tail tail{.calls = static_cast<std::uint64_t>(slow_calls), .extra_ns = std::llround(contrast.extra_ns())};
  tail.text = fmt::format("slowest {}: +{}", calls >= 100 ? "1%" : "call", time_text(contrast.extra_ns()));
  if (contrast.extra_ns() < std::max(kNoiseNs, (kMarkedRatio - 1) * contrast.usual_ns())) {
    tail.text += ", which is close to the median";
  } else if (const Diagnosis verdict = contrast.find_cause()) {
    tail.is_marked = true;
    tail.cause = verdict->cause;
    tail.text += ", " + verdict->evidence;
  } else {
    tail.is_marked = contrast.extra_ns() >= kSchedulingNoiseNs;
    tail.text += contrast.split_text() + (tail.is_marked ? "; no one cause stands out"
                                                         : "; too little to tell from a machine's noise");
  }
  return tail;
}

}  // namespace infertrace
