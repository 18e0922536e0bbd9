// One line of JSON Lines output. The header is heavy: include it only where JSON is written.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "analysis/histogram.h"
#include "model/event.h"

namespace infertrace {

using Json = nlohmann::ordered_json;

// Takes an optional or a pointer.
template <typename Maybe>
Json or_null(const Maybe& value) {
  return value ? Json(*value) : Json();
}

inline Json latency_json(const Histogram& values) {
  if (values.count() == 0) {
    return {{"min", nullptr}, {"mean", nullptr}, {"p50", nullptr}, {"p90", nullptr},
            {"p99", nullptr}, {"max", nullptr},  {"sum", 0}};
  }
  return {{"min", values.min()},          {"mean", values.mean()},        {"p50", values.percentile(50)},
          {"p90", values.percentile(90)}, {"p99", values.percentile(99)}, {"max", values.max()},
          {"sum", values.sum()}};
}

inline Json warnings_json(const std::vector<Warning>& warnings) {
  Json list = Json::array();
  for (const Warning& warning : warnings) {
    list.push_back({{"code", warning.code}, {"message", warning.message}});
  }
  return list;
}

// Bytes that are not UTF-8 become U+FFFD, and all else outside ASCII is escaped, so no name can break a line
// or reach a terminal raw.
inline std::string json_text(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

inline std::string json_line(const char* type, const Json& fields) {
  Json object = {{"schema", 1}, {"type", type}};
  object.update(fields);
  return json_text(object) + '\n';
}

}  // namespace infertrace
