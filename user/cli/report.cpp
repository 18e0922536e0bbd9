#include <fmt/core.h>

#include "analysis/judgement.h"
#include "base/duration.h"
#include "cli/replaying.h"
#include "cli/verbs.h"

namespace infertrace {

Result<int> run_report(const Options& given) {
  const std::vector<RecordedRun> runs = TRY(find_runs(given.recordings));
  Options options = given;
  if (!options.by && options.format != OutputFormat::Html) {
    options.by = runs.front().info.by;
  }
  ProgressLine progress;
  progress.expect(runs);
  Replay replay(TRY(replay_options(options, runs.front(), progress)));
  const auto output = TRY(BlockingOutput::open(options, progress));
  const auto presenter = make_presenter(options, output->file().style(options.grouping()), *output);
  Summarizer summarizer({options.grouping(), options.warmup, options.reset, options.reset}, *presenter);
  CallFilter filter(options.filter, summarizer);
  for (const RecordedRun& run : runs) {
    TRY(replay.play(run, filter));
  }
  filter.finish();
  const Summary whole = summarizer.whole(GroupBy::Model);
  if (whole.elapsed_ns == 0 && (options.from || options.to)) {
    return fail(fmt::format("nothing was recorded in that range; the recording starts at {}",
                            format_instant(runs.front().info.unix_ns)),
                "widen --from and --to");
  }
  summarizer.finish();
  TRY(output->finish());
  return report_failures(judge(options.rules, whole));
}

}  // namespace infertrace
