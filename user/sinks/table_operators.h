// The grids of operators, nodes and modules that the table shows below a row.
#pragma once

#include <string>

#include "analysis/operator_table.h"
#include "sinks/text_layout.h"

namespace infertrace {

std::string operator_grids(const OperatorTable& table, Canvas canvas);

}  // namespace infertrace
