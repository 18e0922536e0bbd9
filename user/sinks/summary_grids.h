// A summary's rows as cells of printable text, for the table and for HTML.
#pragma once

#include "analysis/summary.h"
#include "sinks/text_layout.h"

namespace infertrace {

// Three digits and a suffix such as k, or "-".
std::string quantity(std::optional<double> value);

// Set if all models have the same. The rows' titles then leave it out.
std::optional<std::string> only_runtime(const Summary& summary);
Cell row_title(const Row& row, const Summary& summary, GroupBy by, const std::string& last_note = "");

std::vector<GridRow> model_grid(const Summary& summary, GroupBy by);
std::vector<GridRow> function_grid(const Summary& summary, GroupBy by);

}  // namespace infertrace
