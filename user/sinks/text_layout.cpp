#include "sinks/text_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::string_view kIndent = "  ";

std::string paint(std::string_view text, Emphasis emphasis, Canvas canvas) {
  constexpr std::array kCodes = {"", "1", "31", "33"};
  if (!canvas.colour || emphasis == Emphasis::None) {
    return std::string(text);
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(emphasis)), text);
}

std::string padding(const Cell& cell, std::size_t width) {
  std::string spaces(width - display_width(cell.text), ' ');
  return spaces;
}

std::string figures(const GridRow& row, const std::vector<std::size_t>& widths, std::size_t gap,
                    Canvas canvas) {
  std::string line;
  for (std::size_t column = 1; column < row.size(); ++column) {
    line +=
        padding(row[column], widths[column] + gap) + paint(row[column].text, row[column].emphasis, canvas);
  }
  return line + '\n';
}

std::string name_line(const Cell& name, Canvas canvas) {
  return paint(shorten(name.text, canvas.width), name.emphasis, canvas) + '\n';
}

std::string flow(const std::vector<std::string>& pieces, std::string_view first_indent, Emphasis emphasis,
                 Canvas canvas) {
  std::string text;
  std::string line;
  for (const std::string& piece : pieces) {
    if (line.empty()) {
      line = std::string(first_indent) + piece;
    } else if (display_width(line) + 1 + display_width(piece) <= canvas.width) {
      line += ' ' + piece;
    } else {
      text += paint(line, emphasis, canvas) + '\n';
      line = std::string(kIndent) + piece;
    }
  }
  return text + paint(line, emphasis, canvas) + '\n';
}

std::string labelled_figures(const GridRow& heading, const GridRow& row, Canvas canvas) {
  std::vector<std::string> pairs;
  for (std::size_t column = 1; column < row.size(); ++column) {
    pairs.push_back(heading[column].text + '=' + row[column].text);
  }
  return flow(pairs, kIndent, Emphasis::None, canvas);
}

}  // namespace

std::string lay_out_grid(const std::vector<GridRow>& rows, Canvas canvas) {
  const GridRow& heading = rows.front();
  std::vector<std::size_t> widths(heading.size());
  for (const GridRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], display_width(row[column].text));
    }
  }
  const auto figures_width = [&](std::size_t gap) {
    return std::accumulate(widths.begin() + 1, widths.end(), gap * (widths.size() - 1));
  };
  const std::size_t beside = widths[0] + figures_width(1) <= canvas.width ? widths[0] : 0;
  const std::size_t gap = beside + figures_width(2) <= canvas.width ? 2 : 1;
  std::string text;
  for (const GridRow& row : rows) {
    if (widths[0] + figures_width(gap) <= canvas.width) {
      text += paint(row[0].text, row[0].emphasis, canvas) + padding(row[0], widths[0]);
      text += figures(row, widths, gap, canvas);
    } else if (figures_width(gap) <= canvas.width) {
      text += name_line(row[0], canvas) + figures(row, widths, gap, canvas);
    } else if (&row != &heading) {
      text += name_line(row[0], canvas) + labelled_figures(heading, row, canvas);
    }
  }
  return text;
}

std::string wrap(const Cell& paragraph, Canvas canvas) {
  const auto words = split(paragraph.text, ' ');
  return flow({words.begin(), words.end()}, "", paragraph.emphasis, canvas);
}

}  // namespace infertrace
