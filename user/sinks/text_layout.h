// Fits rows of figures and paragraphs of text into a terminal's width. All text must be printable already.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace infertrace {

enum class Emphasis : std::uint8_t { None, Heading, Alarm, Caution };

struct Cell {
  std::string text;
  Emphasis emphasis = Emphasis::None;
};

// A name and then figures. The first row of a grid is its heading.
using GridRow = std::vector<Cell>;

struct Canvas {
  std::size_t width = 0;
  bool colour = false;
};

// Never drops a figure: names move to lines of their own if need be, and then the figures wrap.
std::string lay_out_grid(const std::vector<GridRow>& rows, Canvas canvas);

// Breaks at spaces, and indents the lines after the first.
std::string wrap(const Cell& paragraph, Canvas canvas);

}  // namespace infertrace
