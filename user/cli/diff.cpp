#include "analysis/judgement.h"
#include "cli/replaying.h"
#include "cli/verbs.h"
#include "sinks/comparison_format.h"

namespace infertrace {
namespace {

// A model's old name passes the filter wherever its new one does.
ModelFilter filter_with_aliases(const Options& options) {
  ModelFilter filter = options.filter;
  for (const auto& [before, after] : options.aliases) {
    if (std::ranges::count(filter.models, before) + std::ranges::count(filter.models, after) > 0) {
      filter.models.insert(filter.models.end(), {before, after});
    }
  }
  return filter;
}

Result<Runs> read_side(const std::vector<RecordedRun>& recorded, const Options& options,
                       ProgressLine& progress) {
  Runs runs;
  for (const RecordedRun& run : recorded) {
    Replay replay(TRY(replay_options(options, run, progress)));
    Summarizer summarizer({.by = GroupBy::Model, .warmup = warmup_for(options, run), .periodic = false},
                          runs.emplace_back());
    CallFilter filter(filter_with_aliases(options), summarizer);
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
  std::vector<RecordedRun> all = before;
  all.insert(all.end(), after.begin(), after.end());
  ProgressLine progress;
  progress.expect(all);
  const auto output = TRY(BlockingOutput::open(options, all, progress));
  const Runs old_runs = TRY(read_side(before, options, progress));
  const Runs new_runs = TRY(read_side(after, options, progress));
  const Comparison comparison = compare(old_runs, new_runs, options.aliases);
  const TableStyle style = output->file().style(GroupBy::Model);
  output->write(options.format == OutputFormat::Json
                    ? comparison_json(comparison)
                    : comparison_table(comparison, {style.width(), style.colour}));
  TRY(output->finish());
  return report_failures(judge(options.rules, comparison));
}

}  // namespace infertrace
