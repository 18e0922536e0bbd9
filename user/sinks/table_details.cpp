#include "sinks/table_details.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/tail/tail.h"
#include "base/duration.h"
#include "base/signature.h"
#include "base/text.h"
#include "sinks/operator_grids.h"
#include "sinks/time_details.h"

namespace infertrace {
namespace {

constexpr std::size_t kCallersShown = 3;
constexpr std::size_t kFramesShown = 8;
constexpr std::size_t kFrameWidth = 70;

// The innermost frames by their bare names, with a run of equal ones as one.
std::vector<std::string> shown_frames(const StackDefined& stack) {
  std::vector<std::string> names;
  std::ranges::transform(stack.frames, std::back_inserter(names), [](const std::string& frame) {
    const std::string bare = frame.ends_with(')') || frame.ends_with(") const") ? bare_name(frame) : "";
    return shorten(printable(bare.empty() ? frame : bare), kFrameWidth);
  });
  names.erase(std::ranges::unique(names).begin(), names.end());
  if (names.size() > kFramesShown) {
    names.resize(kFramesShown);
    names.emplace_back("...");
  } else if (!stack.complete) {
    names.emplace_back("(cut short)");
  }
  return names;
}

// Stacks that differ only in what is not shown are counted together.
std::string top_callers(const Stats& stats, Canvas canvas) {
  std::map<std::vector<std::string>, std::uint64_t> counts;
  for (const auto& [id, caller] : stats.callers) {
    counts[shown_frames(*caller.stack)] += caller.calls;
  }
  std::vector<std::pair<std::vector<std::string>, std::uint64_t>> top(counts.begin(), counts.end());
  std::ranges::stable_sort(top, std::greater(), [](const auto& each) { return each.second; });
  top.resize(std::min(top.size(), kCallersShown));
  std::string text;
  for (const auto& [frames, calls] : top) {
    text += fmt::format("  {} from\n", counted(calls, "call"));
    for (const std::string& frame : frames) {
      text += shorten("    " + frame, canvas.width) + '\n';
    }
  }
  return text;
}

}  // namespace

std::string stack_text(const StackDefined& stack) {
  return join(shown_frames(stack), " < ");
}

std::string details_text(const Details& details, Canvas canvas) {
  std::string text = details.title.empty() ? "" : '\n' + wrap({details.title, Emphasis::Heading}, canvas);
  for (const std::string& sentence : details.sentences) {
    text += wrap({sentence}, canvas);
  }
  for (const OperatorGrid& grid : details.grids) {
    text += lay_out_grid(grid.rows, canvas);
    text += grid.left_out > 0 ? fmt::format("  and {} more; see -f json\n", grid.left_out) : "";
  }
  return text;
}

std::string row_details(const std::string& title, const Stats& stats, Canvas canvas) {
  std::string text;
  if (const Tail tail = explain_tail(stats.bands); tail.is_marked) {
    text += wrap({printable(tail.text)}, canvas);
  }
  text += details_text({.sentences = token_sentences(stats.tokens)}, canvas);
  if (const auto calls = static_cast<std::int64_t>(stats.split_calls); calls > 0) {
    text +=
        wrap({fmt::format(
                 "a mean call spends {} in the engine and {} in Java around it, the engine's probes included",
                 format_duration(stats.engine_ns / calls), format_duration(stats.java_ns / calls))},
             canvas);
  }
  text += top_callers(stats, canvas);
  if (stats.thinned > 0) {
    text += wrap({fmt::format("the operators are those of {} of {}", stats.calls - stats.thinned,
                              counted(stats.calls, "inference"))},
                 canvas);
  }
  text += details_text({.grids = operator_grids(stats.operators)}, canvas);
  text += details_text(gpu_details(stats), canvas);
  return text.empty() ? "" : '\n' + wrap({title, Emphasis::Heading}, canvas) + text;
}

}  // namespace infertrace
