#include "sinks/time_details.h"

#include <fmt/core.h>

#include <numeric>

#include "analysis/tail/tail.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "sinks/summary_grids.h"

namespace infertrace {
namespace {

using enum Sum;

GridRow heading(std::initializer_list<const char*> titles) {
  GridRow row;
  for (const char* title : titles) {
    row.push_back({title, Emphasis::Heading});
  }
  return row;
}

GridRow shares(std::initializer_list<std::int64_t> parts_ns) {
  const std::int64_t whole_ns = std::reduce(parts_ns.begin(), parts_ns.end());
  GridRow cells;
  for (const std::int64_t part_ns : parts_ns) {
    cells.push_back({whole_ns > 0 ? fmt::format("{:.0f}%", 100.0 * static_cast<double>(part_ns) /
                                                               static_cast<double>(whole_ns))
                                  : "-"});
  }
  return cells;
}

GridRow identity_cells(const Call& call, bool with_host) {
  const SpanBegin& begin = call.begin;
  return {{with_host ? fmt::format("{} on {}", call.process->pid, printable(call.process->host))
                     : std::to_string(call.process->pid)},
          {std::to_string(begin.tid)},
          {begin.batch ? std::to_string(*begin.batch) : "-"},
          {begin.input_shape ? shape_text(*begin.input_shape) : "-"}};
}

void extend(GridRow& row, const GridRow& more) {
  row.insert(row.end(), more.begin(), more.end());
}

std::string phase_sentence(std::string_view name, const PhaseStats& phase, std::string_view timed) {
  std::string text = fmt::format("{}: {} in {}", name, counted(phase.tokens, "token"),
                                 counted(phase.latency_ns.count(), "call"));
  if (phase.sequence_ns.count() > 0) {
    text += fmt::format(
        ", at {}/s for one sequence; {} p50 {}, p99 {}, over {}", quantity(phase.tokens_per_second()), timed,
        format_duration(phase.sequence_ns.percentile(50)), format_duration(phase.sequence_ns.percentile(99)),
        counted(phase.sequence_ns.count(), "sequence"));
  }
  return text;
}

}  // namespace

GridRow split_cells(const Stats& stats) {
  const Sums<std::int64_t> total = stats.bands.total();
  return shares({total[OnCpu], total[RunQueue], total[Blocked]});
}

std::vector<GridRow> split_grid(const Summary& summary, GroupBy by) {
  std::vector<GridRow> grid = {heading({"TIME", "ON CPU", "WAITING", "BLOCKED", "SWITCHES", "MAJOR FAULTS"})};
  for (const auto* rows : {&summary.models, &summary.functions}) {
    for (const Row& row : *rows) {
      if (const Sums<std::int64_t> total = row.stats.bands.total(); total[TimedCalls] > 0) {
        extend(grid.emplace_back(GridRow{row_title(row, summary, by)}), split_cells(row.stats));
        extend(grid.back(), {{std::to_string(total[Switches])}, {std::to_string(total[MajorFaults])}});
      }
    }
  }
  return grid.size() > 1 ? grid : std::vector<GridRow>();
}

std::vector<std::string> time_sentences(const Stats& stats) {
  std::vector<std::string> sentences;
  if (const Sums<std::int64_t> total = stats.bands.total(); total[TimedCalls] > 0) {
    const GridRow split = split_cells(stats);
    sentences.push_back(
        fmt::format("{} on a CPU, {} waiting for one and {} blocked; context switches {}, major faults {}",
                    split[0].text, split[1].text, split[2].text, total[Switches], total[MajorFaults]));
  }
  if (stats.latency_ns.count() > 0) {
    sentences.push_back(printable(explain_tail(stats.bands).text));
  }
  return sentences;
}

std::vector<std::string> overhead_sentences(const Overhead& overhead) {
  if (overhead.hits == 0) {
    return {};
  }
  const auto fraction = overhead.fraction();
  return {fmt::format("All probes together cost about {}{}.", format_duration(overhead.cost_ns),
                      fraction ? fmt::format(", which is {}% of the time inside all traced calls",
                                             three_digits(100 * *fraction))
                               : "")};
}

std::vector<std::string> token_sentences(const TokenStats& tokens) {
  if (tokens.empty()) {
    return {};
  }
  return {phase_sentence("prefill", tokens.prefill, "first token"),
          phase_sentence("decode", tokens.decode, "each later token")};
}

std::vector<GridRow> slowest_grid(const Stats& stats, std::int64_t start_ns, bool with_hosts) {
  std::vector<GridRow> grid = {
      heading({"LATENCY", "AT", "PID", "TID", "BATCH", "SHAPE", "ON CPU", "WAITING", "BLOCKED"})};
  for (const auto& [call, top_operator] : stats.slowest.all()) {
    const ThreadTimes times = call.times.value_or(ThreadTimes());
    GridRow& row = grid.emplace_back(
        GridRow{{format_duration(call.duration_ns)},
                {fmt::format("{:.3f}s", static_cast<double>(call.begin.time_ns - start_ns) / kSecond)}});
    extend(row, identity_cells(call, with_hosts));
    extend(row, shares({times.on_cpu_ns, times.run_queue_ns, call.blocked_ns()}));
  }
  return grid;
}

std::vector<GridRow> running_grid(const Stats& stats) {
  std::vector<GridRow> grid = {heading({"RUNNING FOR", "PID", "TID", "BATCH", "SHAPE"})};
  for (const LongCall& each : stats.oldest.all()) {
    extend(grid.emplace_back(GridRow{{format_duration(each.call.duration_ns)}}),
           identity_cells(each.call, false));
  }
  return grid;
}

}  // namespace infertrace
