// The grids of operators, nodes and modules that the table and HTML show below a row.
#pragma once

#include <string>

#include "analysis/operator_table.h"
#include "sinks/text_layout.h"

namespace infertrace {

struct OperatorGrid {
  std::string caption;
  std::vector<GridRow> rows;
  std::size_t left_out = 0;
};

// Those that have any rows.
std::vector<OperatorGrid> operator_grids(const OperatorTable& table);

}  // namespace infertrace
