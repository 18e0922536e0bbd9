#include "analysis/judgement.h"
#include "cli/replaying.h"
#include "cli/verbs.h"
#include "sinks/comparison_format.h"

namespace infertrace {
namespace {

// A model's name on the other side stands for its name on this one.
ModelFilter filter_for(const Options& options, bool is_before) {
  ModelFilter filter = options.filter;
  for (const auto& [before, after] : options.aliases) {
    std::ranges::replace(filter.models, is_before ? after : before, is_before ? before : after);
  }
  return filter;
}

Result<Runs> read_side(const std::vector<RecordedRun>& recorded, const Options& options,
                       const ModelFilter& wanted, ProgressLine& progress) {
  Runs runs;
  for (const RecordedRun& run : recorded) {
    Replay replay(TRY(replay_options(options, run, progress)));
    Summarizer summarizer({.by = GroupBy::Model, .warmup = options.warmup, .periodic = false},
                          runs.emplace_back());
    CallFilter filter(wanted, summarizer);
    TRY(replay.play(run, filter));
    filter.finish();
    summarizer.finish();
  }
  return runs;
}

}  // namespace

Result<int> run_diff(const Options& options) {
  const std::vector<RecordedRun> before = TRY(find_runs({options.recordings[0]}));
  const std::vector<RecordedRun> after = TRY(find_runs({options.recordings[1]}));
  ProgressLine progress;
  progress.expect(before);
  progress.expect(after);
  const auto output = TRY(BlockingOutput::open(options, progress));
  const Runs old_runs = TRY(read_side(before, options, filter_for(options, true), progress));
  const Runs new_runs = TRY(read_side(after, options, filter_for(options, false), progress));
  const Comparison comparison = compare(old_runs, new_runs, options.aliases);
  const TableStyle style = output->file().style(GroupBy::Model);
  output->write(options.format == OutputFormat::Json
                    ? comparison_json(comparison)
                    : comparison_table(comparison, {style.width(), style.colour}));
  TRY(output->finish());
  return report_failures(judge(options.rules, comparison));
}

}  // namespace infertrace
