#include "analysis/caveats.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

std::string explain(LossCause cause, std::uint64_t count) {
  switch (cause) {
    case LossCause::RingFull:
      return fmt::format(
          "{} came faster than they could be read and are missing from the figures; probe fewer "
          "or slower functions",
          counted(count, "call"));
    case LossCause::Unfinished:
      return fmt::format(
          "the end of {} was not seen (the process or thread ended, or left by longjmp); they are "
          "missing from the figures",
          counted(count, "call"));
    case LossCause::TooManyOpenCalls:
      return fmt::format("{} began while too many were open, and are missing from the figures",
                         counted(count, "call"));
    case LossCause::ProcessEvents:
      return fmt::format("{} to processes or their libraries went unreported; some calls may be missing",
                         counted(count, "change"));
    case LossCause::Unidentified:
      return fmt::format(
          "{} in Python may have been to models, but the process or the class was gone before that "
          "could be told; they are missing from the figures",
          counted(count, "call"));
    case LossCause::WindowEnded:
      return fmt::format(
          "{} ran on for too long after a window, and are missing from the figures; use a longer --window",
          counted(count, "call"));
    case LossCause::GpuRingFull:
      return counted(count, "GPU record") +
             " came faster than they could be read, and are missing from the GPU figures";
    case LossCause::GpuDropped:
      return fmt::format("CUPTI dropped at least {}; the GPU figures are too low", counted(count, "record"));
    case LossCause::GpuUntimed:
      return counted(count, "GPU record") +
             " had no times, or impossible ones, and are missing from the GPU figures";
    case LossCause::GpuMalformed:
      return fmt::format("the CUPTI agent sent {}, whose rest was skipped",
                         counted(count, "malformed message"));
    case LossCause::SlowOutput:
      break;
  }
  return fmt::format(
      "{} could not be written because the output is read too slowly; summaries still cover "
      "every call",
      counted(count, "line"));
}

// Gathers the rows that one shortcoming applies to into one warning.
template <typename Applies>
void warn_of_rows(const Summary& summary, Warning warning, Applies applies, std::vector<Warning>& warnings) {
  std::set<std::string> names;
  for (const auto* rows : {&summary.models, &summary.functions, &summary.other_operators}) {
    for (const Row& row : *rows) {
      if (applies(row)) {
        names.insert(row.name);
      }
    }
  }
  if (!names.empty()) {
    const std::string others = names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    warning.message = fmt::format("{}{}: {}", *names.begin(), others, warning.message);
    warnings.push_back(std::move(warning));
  }
}

void warn_of_operators(const Summary& summary, std::vector<Warning>& warnings) {
  warn_of_rows(
      summary,
      {"operator_overhead",
       "each operator is probed, which adds microseconds to whatever is around it; latencies are higher than "
       "without --ops, and so are the self times of operators that call others"},
      [](const Row& row) { return !row.stats.operators.operators.empty(); }, warnings);
  warn_of_rows(
      summary,
      {"operators_unassigned",
       "some operators ran on worker threads while several models were at work, and are in no model's "
       "figures"},
      [](const Row& row) { return row.placement == Placement::Unassigned; }, warnings);
  warn_of_rows(
      summary,
      {"operator_lower_bound",
       "some operators ended by jumping to code that is not probed; their times are lower bounds"},
      [](const Row& row) {
        return std::ranges::any_of(row.stats.operators.operators,
                                   [](const auto& each) { return each.second.times.lower_bounds > 0; });
      },
      warnings);
}

void warn_of_gpu(const Summary& summary, std::vector<Warning>& warnings) {
  const auto any_device = [&](auto applies) { return std::ranges::any_of(summary.devices, applies); };
  if (any_device([](const DeviceRow& row) { return !row.work.is_timed(); })) {
    const bool lacks_launches = any_device([](const DeviceRow& row) { return !row.work.known_launches(); });
    warnings.push_back(
        {"gpu_times_unknown",
         fmt::format("device times are unknown without the CUPTI agent, and the GPU figures count calls to "
                     "the driver, failed ones too; waits are a lower bound{}",
                     lacks_launches ? "; --gpu=launches adds kernel launches, at a cost for each" : "")});
  }
  if (!summary.devices.empty() && !summary.final) {
    warnings.push_back(
        {"gpu_pending", "GPU figures trail the others by a second or more, until the final summary"});
  }
  warn_of_rows(
      summary,
      {"gpu_partial",
       "the GPU work of some inferences is not known, since they ran while it was not being collected"},
      [&](const Row& row) {
        return summary.final && row.stats.gpu && row.stats.gpu->inferences < row.stats.calls;
      },
      warnings);
  warn_of_rows(
      summary,
      {"gpu_silent",
       "some inferences show GPU work and others none; if all use the GPU, another profiler has taken the "
       "records, and the GPU figures are too low"},
      [](const Row& row) {
        return row.stats.gpu && row.stats.gpu->silent_inferences > 0 && row.stats.gpu->busy_ns > 0;
      },
      warnings);
  warn_of_rows(
      summary,
      {"gpu_unanswered",
       "some launches have no record of their work (they were captured into a graph, were still queued at "
       "the end, or the record was lost); those inferences have no end-to-end time"},
      [](const Row& row) { return row.stats.gpu && row.stats.gpu->unknown_ends > 0; }, warnings);
}

Warning nothing_captured(const std::set<std::string>& probed) {
  if (probed.empty()) {
    return {"no_runtime",
            "nothing was captured, because no known runtime was loaded and no other function was probed; see "
            "`infertrace list`, and --probe LIBRARY:SYMBOL"};
  }
  return {"no_calls",
          fmt::format("nothing was captured, because no traced process called {}; send it some work, "
                      "or trace for longer",
                      join({probed.begin(), probed.end()}, " or "))};
}

}  // namespace

std::vector<Warning> caveats(const Summary& summary, const std::set<std::string>& probed) {
  std::vector<Warning> warnings;
  const bool is_explained = !summary.lost.empty() || !summary.devices.empty() ||
                            summary.has_warning("filter_unmatched") ||
                            (summary.observed_ns == 0 && summary.elapsed_ns > 0);
  if (summary.models.empty() && summary.functions.empty() && summary.other_operators.empty() &&
      !is_explained) {
    warnings.push_back(nothing_captured(probed));
  }
  for (const auto& [cause, count] : summary.lost) {
    warnings.push_back({"lost_events", explain(cause, count)});
  }
  if (const GapTotals& gaps = summary.gaps; gaps.count > 0) {
    warnings.push_back(
        {"probe_gap", fmt::format("a new library, child process or JVM ran before it was probed ({}, "
                                  "the longest {}); any calls that began then are missing",
                                  counted(gaps.count, "time"), format_duration(gaps.longest_ns))});
  }
  warn_of_rows(
      summary,
      {"lower_bound",
       "some calls ended by jumping to code that is not probed; their times are lower bounds, "
       "in a row of their own"},
      [](const Row& row) { return row.timing == Timing::LowerBound; }, warnings);
  warn_of_rows(
      summary,
      {"submit_only",
       "these times cover only the submission of asynchronous requests, and their failures are not seen"},
      [](const Row& row) { return row.timing == Timing::Submit; }, warnings);
  warn_of_rows(
      summary,
      {"warmup_excluded",
       "the first inferences in each process are left out of the figures, as --warmup asks"},
      [](const Row& row) { return row.stats.warmup > 0; }, warnings);
  warn_of_rows(
      summary,
      {"tokens_unknown",
       "some batches could not be read, so their tokens count as neither prefill nor decode, and the times "
       "of their sequences may be wrong"},
      [](const Row& row) { return row.stats.tokens.unknown_tokens > 0; }, warnings);
  warn_of_rows(
      summary,
      {"detail_thinned",
       "to stay within --budget, operators were probed in only some calls, and their figures cover those "
       "alone"},
      [](const Row& row) { return row.stats.thinned > 0; }, warnings);
  if (summary.observed_ns < summary.elapsed_ns) {
    warnings.push_back(
        {"windowed",
         fmt::format("the probes were in place for {} of {}; the counts and rates are those of that time",
                     format_duration(summary.observed_ns), format_duration(summary.elapsed_ns))});
  }
  warn_of_rows(
      summary,
      {"models_merged", "a model that took this placeholder's place between two windows would share its row"},
      [&](const Row& row) {
        return summary.observed_ns < summary.elapsed_ns && row.model != nullptr &&
               row.model->source == ModelSource::Placeholder;
      },
      warnings);
  warn_of_operators(summary, warnings);
  warn_of_gpu(summary, warnings);
  warn_of_rows(
      summary,
      {"batch_unknown",
       "the batch size of some calls is unknown (their inputs differ in the first dimension, or could not be "
       "read), and so is the item count"},
      [](const Row& row) { return row.model != nullptr && row.stats.unknown_batches() > 0; }, warnings);
  warn_of_rows(
      summary,
      {"load_partly_seen", "a load was not seen from start to end, and is left out of the load time"},
      [](const Row& row) { return row.stats.loads > row.stats.load_errors + row.stats.load_ns.count(); },
      warnings);
  warn_of_rows(
      summary,
      {"model_unnamed", "this is a placeholder; the model came from memory, or its file could not be found"},
      [](const Row& row) { return row.model != nullptr && row.model->source == ModelSource::Placeholder; },
      warnings);
  warn_of_rows(
      summary, {"outcome_unknown", "the result of some calls could not be read, and they count as successes"},
      [](const Row& row) { return row.timing == Timing::Complete && row.stats.unknown_outcomes > 0; },
      warnings);
  return warnings;
}

}  // namespace infertrace
