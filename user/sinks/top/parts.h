// The pieces of top's screen.
#pragma once

#include "sinks/top/view.h"

namespace infertrace {

// Keeps the columns that matter most, as far as they fit beside the names.
class RowLayout {
 public:
  RowLayout(const std::vector<const TopRow*>& rows, ScreenSize size);

  std::string heading() const;
  std::string line(const TopRow& top) const;

 private:
  std::string join(std::string_view name, const std::vector<std::string>& cells) const;

  ScreenSize size_;
  std::size_t name_width_ = 0;
  std::size_t periods_ = 0;  // in the sparkline
  std::vector<bool> is_shown_;
};

// All that is known of a row, which may be null, and then the warnings.
std::vector<ScreenLine> detail_lines(const TopData& data, const TopRow* top, ScreenSize size);
// A row's tail, and the first warning.
std::vector<ScreenLine> foot_lines(const TopData& data, const TopRow* top, ScreenSize size);

}  // namespace infertrace
