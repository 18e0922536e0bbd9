#include <cmath>

#include "sinks/comparison_format.h"
#include "sinks/json_line.h"

namespace infertrace {
namespace {

Json identity(const FigureKey& key) {
  return {{"runtime", key.runtime.empty() ? Json() : Json(key.runtime)}, {"model", key.model}};
}

Json changes(const Compared& row, Json out) {
  for (const Change& change : row.changes) {
    const bool is_time = change.metric == Metric::P50 || change.metric == Metric::P99;
    const auto figure = [&](std::optional<double> value) {
      return value && is_time ? Json(std::llround(*value)) : or_null(value);
    };
    const auto& estimate = change.estimate;
    out[std::string(name_of(change.metric))] = {
        {"before", figure(change.before)},
        {"after", figure(change.after)},
        {"change", estimate ? Json(estimate->percent) : Json()},
        {"interval", estimate ? Json{estimate->low, estimate->high} : Json()},
        {"verdict", name_of(change.verdict())}};
  }
  return out;
}

}  // namespace

std::string comparison_json(const Comparison& comparison) {
  Json models = Json::array();
  for (const Compared& row : comparison.rows) {
    if (row.key.operation.empty()) {
      models.push_back(changes(row, identity(row.key)));
      models.back()["operators"] = Json::array();
    } else {
      models.back()["operators"].push_back(changes(row, {{"name", row.key.operation}}));
    }
  }
  Json unmatched = Json::array();
  for (const Unmatched& each : comparison.unmatched) {
    unmatched.emplace_back(identity(each.key))["reason"] = each.reason;
  }
  return json_line("diff", {{"runs", {{"before", comparison.runs_before}, {"after", comparison.runs_after}}},
                            {"confidence", Comparison::kConfidence},
                            {"models", models},
                            {"unmatched", unmatched},
                            {"warnings", warnings_json(comparison.warnings)}});
}

}  // namespace infertrace
