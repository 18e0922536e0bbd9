// Picks a name out of a longer text, with a POSIX extended regular expression.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/result.h"

struct re_pattern_buffer;

namespace infertrace {

class NamePattern {
 public:
  // An error is the end of a sentence about the pattern.
  static Result<NamePattern> parse(const std::string& pattern);

  // What the last group that took part in the match covers. Empty if the text does not match.
  std::optional<std::string> extract(const std::string& text) const;

 private:
  std::shared_ptr<re_pattern_buffer> regex_;
};

}  // namespace infertrace
