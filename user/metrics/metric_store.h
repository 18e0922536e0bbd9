// The values of the metrics, in a bounded number of label sets. It does no locking.
#pragma once

#include <map>
#include <optional>

#include "metrics/metric.h"

namespace infertrace {

struct StoreLimits {
  std::size_t label_sets = 1000;
  std::int64_t expiry_ns = 3600'000'000'000;
};

// The metrics of one label set.
class Series {
 public:
  explicit Series(std::int64_t start_unix_ns) : start_unix_ns_(start_unix_ns) {}

  // Made at first use, as zero.
  double& value(const MetricInfo& metric, std::string_view detail = "") { return at(metric, detail).number; }
  DurationBuckets& buckets(const MetricInfo& metric);
  // Sets it to zero for every detail that it has.
  void reset(const MetricInfo& metric);
  void add_to(MetricSnapshot& snapshot, const Labels& labels) const;

  std::int64_t used_ns = 0;

 private:
  struct Value {
    const MetricInfo* metric = nullptr;
    std::string detail;
    double number = 0;
    std::unique_ptr<DurationBuckets> buckets;
  };

  Value& at(const MetricInfo& metric, std::string_view detail);

  std::int64_t start_unix_ns_;
  std::vector<Value> values_;
};

class MetricStore {
 public:
  explicit MetricStore(StoreLimits limits);

  // For the tracer's own health. It has no labels and never expires.
  Series& own() { return own_; }
  // Null if there is no room for another.
  Series* find_or_add(const Labels& labels);
  // Where those go that have no room.
  Series& overflow(const Labels& labels);
  void reset(const MetricInfo& metric);
  // Returns true if a label set went, after which no pointer to one is valid.
  bool expire(std::int64_t now_ns);
  MetricSnapshot snapshot() const;

 private:
  StoreLimits limits_;
  Series own_;
  std::map<Labels, Series> series_;
};

}  // namespace infertrace
