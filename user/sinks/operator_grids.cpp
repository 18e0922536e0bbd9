#include "sinks/operator_grids.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kOperatorsShown = 12;
constexpr std::size_t kNodesShown = 5;
constexpr std::size_t kModulesShown = 40;
constexpr std::size_t kNameWidth = 60;

struct OperatorLine {
  std::string name;
  OperatorTimes times;
};

GridRow cells(const OperatorLine& line, std::int64_t whole_ns) {
  const OperatorTimes& times = line.times;
  const std::string bound = times.lower_bounds > 0 ? ">" : "";
  const double share =
      whole_ns > 0 ? 100.0 * static_cast<double>(times.self_ns) / static_cast<double>(whole_ns) : 0;
  return {{"  " + shorten(printable(line.name), kNameWidth)},
          {std::to_string(times.calls)},
          {bound + format_duration(times.total_ns / static_cast<std::int64_t>(times.calls))},
          {bound + format_duration(times.total_ns)},
          {bound + format_duration(times.self_ns)},
          {fmt::format("{:.1f}", share)}};
}

OperatorGrid grid(const char* caption, const char* title, const std::vector<OperatorLine>& lines,
                  std::size_t shown, std::int64_t whole_ns) {
  std::vector<GridRow> rows(1);
  for (const char* heading : {title, "CALLS", "MEAN", "TOTAL", "SELF", "SELF%"}) {
    rows[0].push_back({heading, Emphasis::Heading});
  }
  for (std::size_t index = 0; index < std::min(shown, lines.size()); ++index) {
    rows.push_back(cells(lines[index], whole_ns));
  }
  return {caption, rows, lines.size() - std::min(shown, lines.size())};
}

}  // namespace

std::vector<OperatorGrid> operator_grids(const OperatorTable& table) {
  std::vector<OperatorLine> operators;
  std::vector<OperatorLine> nodes;
  for (const OperatorStats* each : table.top_operators()) {
    operators.push_back({*each->times.name, each->times});
    for (const OperatorTimes& node : each->top_nodes()) {
      nodes.push_back({fmt::format("{} ({})", *node.name, *each->times.name), node});
    }
  }
  std::ranges::stable_sort(nodes, std::greater(),
                           [](const OperatorLine& line) { return line.times.self_ns; });
  std::vector<OperatorLine> modules;
  std::int64_t modules_ns = 0;
  for (const OperatorTimes& each : table.module_tree()) {
    const std::string indent(2 * std::ranges::count(*each.name, '/'), ' ');
    modules.push_back({indent + std::string(base_name(*each.name)), each});
    modules_ns += each.self_ns;
  }
  std::vector grids = {grid("Operators", "  OPERATOR", operators, kOperatorsShown, table.self_ns()),
                       grid("Nodes", "  NODE", nodes, kNodesShown, table.self_ns()),
                       grid("Modules", "  MODULE", modules, kModulesShown, modules_ns)};
  std::erase_if(grids, [](const OperatorGrid& each) { return each.rows.size() == 1; });
  return grids;
}

}  // namespace infertrace
