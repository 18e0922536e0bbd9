#include "sinks/html/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

// The plot within a picture of 400 by 210.
constexpr double kLeft = 50;
constexpr double kRight = 378;
constexpr double kTop = 10;
constexpr double kBottom = 184;

// Maps latencies to the range from 0 to 1.
class LogScale {
 public:
  explicit LogScale(const Histogram& values)
      : low_(log_of(values.min()) - kMargin), high_(log_of(values.max()) + kMargin) {}

  double at(std::int64_t value) const { return (log_of(value) - low_) / (high_ - low_); }
  std::int64_t value_at(double place) const {
    return std::llround(std::pow(10, low_ + (place * (high_ - low_))));
  }

  // Round values, from the coarsest set that gives at least three.
  std::vector<std::int64_t> ticks() const {
    for (const auto& steps : {std::vector{1}, {1, 3}, {1, 2, 5}}) {
      std::vector<std::int64_t> ticks;
      for (std::int64_t decade = 1; log_of(decade) <= high_; decade *= 10) {
        for (const int step : steps) {
          if (at(step * decade) >= 0 && at(step * decade) <= 1) {
            ticks.push_back(step * decade);
          }
        }
      }
      if (ticks.size() >= 3) {
        return ticks;
      }
    }
    return {value_at(0.1), value_at(0.5), value_at(0.9)};
  }

 private:
  static constexpr double kMargin = 0.03;
  static double log_of(std::int64_t value) {
    return std::log10(static_cast<double>(std::max<std::int64_t>(value, 1)));
  }

  double low_;
  double high_;
};

double x_at(double place) {
  return kLeft + (place * (kRight - kLeft));
}

double y_at(double place) {
  return kBottom - (place * (kBottom - kTop));
}

double share(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string x_label(double place, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x_at(place), kBottom + 16,
                     text);
}

std::string y_label(double place, const std::string& text) {
  return fmt::format(
      R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
      kLeft, y_at(place), kRight, kLeft - 5, y_at(place) + 4, text);
}

std::string latency_axis(const LogScale& scale) {
  std::string svg;
  for (const std::int64_t tick : scale.ticks()) {
    svg += y_label(scale.at(tick), format_duration(tick));
  }
  return svg;
}

// Places are from 0 to 1. It is never too thin to see.
std::string bar(const char* style, std::pair<double, double> across, std::pair<double, double> up,
                const std::string& tip) {
  const double height = std::max(y_at(up.first) - y_at(up.second), 2.0);
  return fmt::format(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
      style, x_at(across.first), y_at(up.first) - height,
      std::max(x_at(across.second) - x_at(across.first) - 0.5, 1.0), height, tip);
}

std::string spread(const Histogram& values, std::pair<double, double> across, const LogScale& scale,
                   const std::string& title) {
  const std::int64_t p50 = values.percentile(50);
  const std::int64_t p99 = values.percentile(99);
  const std::string tip =
      fmt::format("{}: {}, p50 {}, p99 {}, max {}", title, counted(values.count(), "call"),
                  format_duration(p50), format_duration(p99), format_duration(values.max()));
  return bar("range", across, {scale.at(values.min()), scale.at(values.max())}, tip) +
         bar("tail", across, {scale.at(p50), scale.at(p99)}, tip) +
         bar("median", across, {scale.at(p50), scale.at(p50)}, tip);
}

std::string figure(const char* kind, const char* caption, const std::string& svg) {
  return fmt::format(
      R"(<figure class="{0}"><figcaption>{1}</figcaption><svg viewBox="0 0 400 210" role="img" aria-label="{1}">{2}</svg></figure>)",
      kind, caption, svg);
}

}  // namespace

std::string histogram_chart(const Histogram& latency_ns) {
  constexpr std::size_t kBins = 48;
  const LogScale scale(latency_ns);
  std::array<std::uint64_t, kBins> bins{};
  latency_ns.for_each([&](std::int64_t value, std::uint64_t count) {
    bins.at(static_cast<std::size_t>(scale.at(value) * kBins)) += count;
  });
  const std::uint64_t tallest = std::ranges::max(bins);
  std::string svg = y_label(0, "0") + y_label(1, std::to_string(tallest));
  for (std::size_t bin = 0; bin < kBins; ++bin) {
    const std::pair across(share(bin, kBins), share(bin + 1, kBins));
    if (bins.at(bin) > 0) {
      svg += bar("tail", across, {0, share(bins.at(bin), tallest)},
                 fmt::format("{} to {}: {}", format_duration(scale.value_at(across.first)),
                             format_duration(scale.value_at(across.second)), counted(bins.at(bin), "call")));
    }
  }
  for (const std::int64_t tick : scale.ticks()) {
    svg += x_label(scale.at(tick), format_duration(tick));
  }
  return figure("histogram", "Calls by latency", svg);
}

std::string time_chart(const CallSeries& series, const Histogram& latency_ns) {
  constexpr int kLabels = 4;
  const LogScale scale(latency_ns);
  const std::int64_t first = series.over_time().begin()->first;
  const std::int64_t count = series.over_time().rbegin()->first - first + 1;
  std::string svg = latency_axis(scale);
  for (const auto& [index, bucket] : series.over_time()) {
    const std::pair across(share(index - first, count), share(index - first + 1, count));
    const std::string title = "at " + format_duration(index * series.bucket_ns());
    svg += bucket.latency_ns.count() > 0 ? spread(bucket.latency_ns, across, scale, title) : "";
    svg += bucket.errors > 0
               ? bar("error", across, {-0.025, 0}, title + ": " + counted(bucket.errors, "error"))
               : "";
  }
  for (int label = 0; label <= kLabels; ++label) {
    svg += x_label(share(label, kLabels), format_duration((first * series.bucket_ns()) +
                                                          (count * series.bucket_ns() / kLabels * label)));
  }
  return figure("time", "Latency over time", svg);
}

std::string batch_chart(const CallSeries& series, const Histogram& latency_ns) {
  constexpr std::size_t kMostLabels = 9;
  const LogScale scale(latency_ns);
  const std::size_t count = series.by_batch().size();
  const double half_width = std::min(0.4 / static_cast<double>(count), 0.05);
  std::string svg = latency_axis(scale);
  std::size_t index = 0;
  for (const auto& [sizes, values] : series.by_batch()) {
    const std::string label = sizes.first == sizes.second ? std::to_string(sizes.first)
                                                          : fmt::format("{}–{}", sizes.first, sizes.second);
    const double middle = share((2 * index) + 1, 2 * count);
    svg += spread(values, {middle - half_width, middle + half_width}, scale, "batch " + label);
    svg += index++ % (1 + (count / kMostLabels)) == 0 ? x_label(middle, label) : "";
  }
  return figure("batch", "Latency by batch size", svg);
}

}  // namespace infertrace
