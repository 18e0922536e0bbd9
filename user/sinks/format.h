// An output format turns results into text. Writing it is someone else's job.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "analysis/call_sink.h"

namespace infertrace {

class Format {
 public:
  virtual ~Format() = default;
  // Once for each run.
  virtual std::string ready(const RunInfo& run) = 0;
  // Every call is counted, and those that the user asked for are also listed.
  virtual void count(const Call& /*call*/) {}
  virtual std::string call(const Call& call) = 0;
  // Only where calls are listed.
  virtual std::string gpu(const GpuActivity& /*activity*/) { return {}; }
  virtual std::string note(const Note& /*note*/) { return {}; }
  virtual std::string checkpoint(const Checkpoint& /*checkpoint*/) { return {}; }
  virtual std::string summary(const Summary& summary) = 0;
};

struct TableStyle {
  std::function<std::size_t()> width;  // asked for each summary, since a terminal can be resized
  bool colour = false;
  GroupBy by = GroupBy::Model;
};

std::unique_ptr<Format> make_json_format();
std::unique_ptr<Format> make_table_format(TableStyle style);
// A CSV file has one kind of row: calls, or the rows of summaries.
std::unique_ptr<Format> make_csv_format(bool of_calls);
// These two show one summary, the final one.
std::unique_ptr<Format> make_html_format();
std::unique_ptr<Format> make_perfetto_format();

}  // namespace infertrace
