// An output format turns results into text. Writing it is someone else's job.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "analysis/summary.h"

namespace infertrace {

struct Ready {
  std::string host;
  std::string version;
  std::int64_t monotonic_ns = 0;
  std::int64_t unix_ns = 0;
};

class Format {
 public:
  virtual ~Format() = default;
  virtual std::string ready(const Ready& ready) = 0;
  virtual std::string call(const Call& call) = 0;
  virtual std::string summary(const Summary& summary) = 0;
};

struct TableStyle {
  std::function<std::size_t()> width;  // asked for each summary, since a terminal can be resized
  bool colour = false;
  GroupBy by = GroupBy::Model;
};

std::unique_ptr<Format> make_json_format();
std::unique_ptr<Format> make_table_format(TableStyle style);

}  // namespace infertrace
