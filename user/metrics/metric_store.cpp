#include "metrics/metric_store.h"

#include <algorithm>

#include "base/clock.h"

namespace infertrace {

Series::Value& Series::at(const MetricInfo& metric, std::string_view detail) {
  const auto found = std::ranges::find_if(
      values_, [&](const Value& each) { return each.metric == &metric && each.detail == detail; });
  return found != values_.end() ? *found : values_.emplace_back(&metric, std::string(detail));
}

DurationBuckets& Series::buckets(const MetricInfo& metric) {
  std::unique_ptr<DurationBuckets>& buckets = at(metric, "").buckets;
  return *(buckets ? buckets : buckets = std::make_unique<DurationBuckets>());
}

void Series::reset(const MetricInfo& metric) {
  for (Value& value : values_) {
    value.number = value.metric == &metric ? 0 : value.number;
  }
}

void Series::add_to(MetricSnapshot& snapshot, const Labels& labels) const {
  for (const Value& value : values_) {
    MetricFamily& family = snapshot[value.metric->name];
    family.metric = value.metric;
    MetricPoint& point = family.points.emplace_back(labels, start_unix_ns_, value.number);
    if (!value.detail.empty()) {
      point.labels.emplace(value.metric->detail, value.detail);
    }
    if (value.metric->name.starts_with("gen_ai.")) {
      point.labels.insert({{"gen_ai.operation.name", "text_completion"},
                           {"gen_ai.provider.name", labels.at("runtime")},
                           {"gen_ai.request.model", labels.at("model")}});
    }
    if (value.buckets) {
      point.buckets = std::make_shared<DurationBuckets>(*value.buckets);
    }
  }
}

MetricStore::MetricStore(StoreLimits limits) : limits_(limits), own_(unix_ns()) {
  own_.value(metric::kOverflows);
}

Series* MetricStore::find_or_add(const Labels& labels) {
  if (series_.size() >= limits_.label_sets && !series_.contains(labels)) {
    return nullptr;
  }
  return &series_.try_emplace(labels, unix_ns()).first->second;
}

// Runtimes and timings are few, so these sets need no bound.
Series& MetricStore::overflow(const Labels& labels) {
  ++own_.value(metric::kOverflows);
  Labels kept;
  for (const auto& [name, value] : labels) {
    if (name == "runtime" || name == "host" || name == "timing") {
      kept[name] = value;
    } else if (name == "model" || name == "function") {
      kept[name] = "(other)";
    }
  }
  return series_.try_emplace(kept, unix_ns()).first->second;
}

void MetricStore::reset(const MetricInfo& metric) {
  for (auto& [labels, series] : series_) {
    series.reset(metric);
  }
}

bool MetricStore::expire(std::int64_t now_ns) {
  const bool any = std::erase_if(series_, [&](const auto& each) {
                     return now_ns - each.second.used_ns > limits_.expiry_ns;
                   }) > 0;
  own_.value(metric::kLabelSets) = static_cast<double>(series_.size());
  return any;
}

MetricSnapshot MetricStore::snapshot() const {
  MetricSnapshot snapshot;
  own_.add_to(snapshot, {});
  for (const auto& [labels, series] : series_) {
    series.add_to(snapshot, labels);
  }
  return snapshot;
}

}  // namespace infertrace
