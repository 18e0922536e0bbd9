#include "metrics/prometheus_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"

namespace infertrace {
namespace {

std::string with_underscores(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '.', '_');
  return text;
}

std::string name_of(const MetricInfo& metric) {
  const std::string_view unit = metric.unit == "s" ? "_seconds" : metric.unit == "By" ? "_bytes" : "";
  return fmt::format("{}{}{}", with_underscores(metric.name), unit,
                     metric.type == MetricType::Counter ? "_total" : "");
}

// Values are printable already, so they hold no line break.
std::string label_list(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += (text.empty() ? "" : ",") + with_underscores(name) + "=\"";
    for (const char letter : value) {
      text.append(letter == '"' || letter == '\\' ? 1 : 0, '\\').push_back(letter);
    }
    text += '"';
  }
  return text;
}

void write_histogram(std::string_view name, const std::string& labels, const DurationBuckets& buckets,
                     std::string& text) {
  const auto out = std::back_inserter(text);
  const std::string before = fmt::format("{}_bucket{{{}{}le=", name, labels, labels.empty() ? "" : ",");
  std::uint64_t so_far = 0;
  for (std::size_t index = 0; const std::int64_t bound_ns : DurationBuckets::bounds_ns()) {
    so_far += buckets.bounded().at(index++);
    fmt::format_to(out, "{}\"{}\"}} {}\n", before, static_cast<double>(bound_ns) / kSecond, so_far);
  }
  fmt::format_to(out, "{}\"+Inf\"}} {}\n", before, buckets.count());
  fmt::format_to(out, "{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", name, labels, buckets.sum_s(),
                 buckets.count());
}

}  // namespace

std::string prometheus_text(const MetricSnapshot& snapshot) {
  constexpr std::array<std::string_view, 3> kTypes = {"counter", "gauge", "histogram"};
  std::string text;
  for (const auto& [key, family] : snapshot) {
    const std::string name = name_of(*family.metric);
    text += fmt::format("# HELP {0} {1}.\n# TYPE {0} {2}\n", name, family.metric->help,
                        kTypes.at(static_cast<std::size_t>(family.metric->type)));
    for (const MetricPoint& point : family.points) {
      const std::string labels = label_list(point.labels);
      if (point.buckets) {
        write_histogram(name, labels, *point.buckets, text);
      } else {
        text += fmt::format("{}{} {}\n", name, labels.empty() ? "" : '{' + labels + '}', point.value);
      }
    }
  }
  return text;
}

}  // namespace infertrace
