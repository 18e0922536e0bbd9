// The names of JIT-compiled code, as runtimes list them for perf: "START SIZE NAME" on each line, in hex.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace infertrace {

class PerfMap {
 public:
  // Code is freed and its place reused, so a later line replaces every earlier one that it overlaps. A last
  // line without its newline is still being written, and is left out.
  static Result<PerfMap> parse(std::string_view text);

  const std::string* name_at(std::uint64_t address) const;

 private:
  struct Entry {
    std::uint64_t end = 0;
    std::string name;
  };

  void add(std::uint64_t start, Entry entry);

  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace infertrace
