#include "sinks/top/parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/tail/tail.h"
#include "base/duration.h"
#include "base/text.h"
#include "sinks/summary_grids.h"
#include "sinks/table_details.h"
#include "sinks/time_details.h"

namespace infertrace {
namespace {

struct Column {
  const char* title;
  std::size_t width;
  int rank;  // the lowest is the last to go
};

constexpr std::array kColumns = {Column{"RATE/S", 6, 0}, Column{"P50", 7, 2},      Column{"P99", 7, 1},
                                 Column{"ERR", 5, 3},    Column{"ON CPU", 6, 5},   Column{"WAIT", 4, 5},
                                 Column{"BLOCK", 5, 5},  Column{"RUNNING", 10, 4}, Column{"TREND", 8, 6}};
constexpr int kRanks = 7;
constexpr std::size_t kNarrowestName = 12;

std::string padded(const std::string& text, std::size_t width) {
  return text + std::string(width - std::min(width, display_width(text)), ' ');
}

std::string sparkline(const std::vector<double>& values, bool has_unicode) {
  constexpr std::array<const char*, 9> kBlocks = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::string_view kPlain = " _.:-=+*#";
  const double highest = values.empty() ? 0 : std::ranges::max(values);
  std::string text;
  for (const double value : values) {
    const auto level = static_cast<std::size_t>(value > 0 ? std::ceil(8 * (value / highest)) : 0);
    text += has_unicode ? std::string_view(kBlocks.at(level)) : kPlain.substr(level, 1);
  }
  return text;
}

std::vector<std::string> cells_of(const TopRow& top, std::size_t periods, bool has_unicode) {
  const Stats& stats = top.row.stats;
  const auto percentile = [&](unsigned percent) {
    return stats.latency_ns.count() == 0 ? "-"
                                         : (top.row.timing == Timing::LowerBound ? ">" : "") +
                                               format_duration(stats.latency_ns.percentile(percent));
  };
  const GridRow split = split_cells(stats);
  return {quantity(top.rate),
          percentile(50),
          percentile(99),
          quantity(static_cast<double>(stats.errors)),
          split[0].text,
          split[1].text,
          split[2].text,
          stats.in_flight > 0 ? fmt::format("{} {}", stats.in_flight,
                                            format_duration(stats.oldest.all().front().call.duration_ns))
                              : "0",
          sparkline({top.rates.end() - std::min(periods, top.rates.size()), top.rates.end()}, has_unicode)};
}

// Bars of equal ratio from the fastest call to the slowest.
std::string histogram_text(const Histogram& latency, ScreenSize size) {
  constexpr std::size_t kBars = 8;
  constexpr std::size_t kLabelWidth = 28;
  const double lowest = std::max(static_cast<double>(latency.min()), 1.0);
  const double step = std::log(std::max(static_cast<double>(latency.max()), 1.5 * lowest) / lowest) / kBars;
  std::array<std::uint64_t, kBars> counts{};
  latency.for_each([&](std::int64_t value, std::uint64_t count) {
    counts.at(std::min(
        static_cast<std::size_t>(std::log(std::max(static_cast<double>(value), lowest) / lowest) / step),
        kBars - 1)) += count;
  });
  const std::uint64_t most = std::ranges::max(counts);
  const std::size_t room = std::max(size.width, kLabelWidth + 1) - kLabelWidth;
  std::string text;
  for (std::size_t bar = 0; bar < kBars; ++bar) {
    text += fmt::format("from {:>7} {:>10} ",
                        format_duration(std::llround(lowest * std::exp(step * static_cast<double>(bar)))),
                        counts.at(bar));
    for (std::uint64_t drawn = 0; drawn * most < counts.at(bar) * room; ++drawn) {
      text += size.has_unicode ? "█" : "#";
    }
    text += '\n';
  }
  return text;
}

void add_text(std::vector<ScreenLine>& lines, std::string_view text, LineStyle style = LineStyle::Plain) {
  for (const std::string_view line : split(text, '\n')) {
    lines.push_back({std::string(line), style});
  }
}

void add_grid(std::vector<ScreenLine>& lines, const std::vector<GridRow>& grid, Canvas canvas) {
  if (grid.size() > 1) {
    const std::size_t heading = lines.size();
    add_text(lines, lay_out_grid(grid, canvas));
    lines[heading].style = LineStyle::Heading;
  }
}

}  // namespace

RowLayout::RowLayout(const std::vector<const TopRow*>& rows, ScreenSize size)
    : size_(size), is_shown_(kColumns.size()) {
  std::size_t used = 0;
  for (int rank = 0; rank < kRanks; ++rank) {
    std::size_t more = 0;
    for (const Column& column : kColumns) {
      more += column.rank == rank ? column.width + 1 : 0;
    }
    if (rank > 0 && kNarrowestName + used + more > size.width) {
      break;
    }
    used += more;
    std::transform(kColumns.begin(), kColumns.end(), is_shown_.begin(),
                   [&](const Column& column) { return column.rank <= rank; });
  }
  name_width_ = kNarrowestName;
  for (const TopRow* top : rows) {
    name_width_ = std::max(name_width_, display_width(top->title));
  }
  name_width_ = std::min(name_width_, std::max(size.width, used + 5) - used);
  periods_ = std::min(History::kPeriodsKept,
                      kColumns.back().width + size.width - std::min(size.width, used + name_width_));
}

std::string RowLayout::join(std::string_view name, const std::vector<std::string>& cells) const {
  std::string text = padded(shorten(name, name_width_), name_width_);
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::size_t width = index + 1 < kColumns.size() ? kColumns.at(index).width : periods_;
    const std::string cell =
        std::string(1 + width - std::min(width, display_width(cells[index])), ' ') + cells[index];
    // Half a figure would be a wrong one.
    if (is_shown_[index] && display_width(text) + display_width(cell) > size_.width) {
      break;
    }
    text += is_shown_[index] ? cell : "";
  }
  return padded(text, size_.width);
}

std::string RowLayout::heading() const {
  std::vector<std::string> titles;
  std::ranges::transform(kColumns, std::back_inserter(titles), &Column::title);
  return join("MODEL", titles);
}

std::string RowLayout::line(const TopRow& top) const {
  return join(top.title, cells_of(top, periods_, size_.has_unicode));
}

std::vector<ScreenLine> detail_lines(const TopData& data, const TopRow* top, ScreenSize size) {
  const Canvas canvas{size.width};
  std::vector<ScreenLine> lines;
  if (top != nullptr) {
    const Stats& stats = top->row.stats;
    lines = {{},
             {shorten(fmt::format("{}: {}", top->title, counted(stats.calls, "call")), size.width),
              LineStyle::Heading}};
    add_text(lines, details_text({.sentences = time_sentences(stats)}, canvas) +
                        details_text({.sentences = token_sentences(stats.tokens)}, canvas));
    add_grid(lines, running_grid(stats), canvas);
    add_text(lines, stats.latency_ns.count() > 0 ? histogram_text(stats.latency_ns, size) : "");
    const Details gpu = gpu_details(stats);
    add_text(lines, details_text({.sentences = gpu.sentences}, canvas));
    for (const auto& grids : {gpu.grids, operator_grids(stats.operators)}) {
      for (const OperatorGrid& grid : grids) {
        add_grid(lines, grid.rows, canvas);
      }
    }
    add_grid(lines, slowest_grid(stats, data.start_ns, false), canvas);
  }
  for (const Warning& warning : data.warnings) {
    add_text(lines, wrap({"warning: " + printable(warning.message)}, canvas), LineStyle::Caution);
  }
  return lines;
}

std::vector<ScreenLine> foot_lines(const TopData& data, const TopRow* top, ScreenSize size) {
  std::vector<ScreenLine> lines;
  if (top != nullptr && top->row.stats.latency_ns.count() > 0) {
    add_text(lines, wrap({printable(explain_tail(top->row.stats.bands).text)}, {size.width}));
  }
  if (!data.warnings.empty()) {
    lines.push_back({fmt::format("{} in the detail: {}", counted(data.warnings.size(), "warning"),
                                 printable(data.warnings.front().message)),
                     LineStyle::Caution});
  }
  return lines;
}

}  // namespace infertrace
