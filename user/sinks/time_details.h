// What the table, HTML and top say about where the time went, in printable sentences and grids.
#pragma once

#include "sinks/gpu_details.h"

namespace infertrace {

// The shares of a row's time on a CPU, waiting for one and blocked.
GridRow split_cells(const Stats& stats);
// A line for each row whose split is known, or nothing.
std::vector<GridRow> split_grid(const Summary& summary, GroupBy by);

// The split, and the tail whatever it shows.
std::vector<std::string> time_sentences(const Stats& stats);
// Empty unless it is known.
std::vector<std::string> overhead_sentences(const Overhead& overhead);
std::vector<std::string> token_sentences(const TokenStats& tokens);

// Times are shown as seconds since `start_ns`.
std::vector<GridRow> slowest_grid(const Stats& stats, std::int64_t start_ns, bool with_hosts);
std::vector<GridRow> running_grid(const Stats& stats);

}  // namespace infertrace
