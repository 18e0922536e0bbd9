#include "analysis/summarizer.h"

#include "analysis/caveats.h"
#include "base/text.h"

namespace infertrace {
namespace {

// Only a damaged recording, whose inferences never end, gets near this.
constexpr std::size_t kMaxOpenInferences = 1U << 18;

}  // namespace

Summarizer::Summarizer(SummaryOptions options, Reporter& reporter)
    : options_(options), reporter_(reporter), periods_(options.reset ? 2 : 1) {}

void Summarizer::start(const RunInfo& run) {
  hosts_.insert(run.host);
  latest_.emplace_back();
  operators_.clear();
  is_system_wide_ = run.is_system_wide;
  warmup_ = options_.warmup.value_or(run.warmup);
  reporter_.start(run);
}

bool Summarizer::is_warmup(const Call& call) {
  if (warmup_ == 0 || call.model == nullptr || call.begin.kind == SpanKind::Load) {
    return false;
  }
  Warming& seen = warmed_[{call.begin.process, call.model->id}];
  if (seen.inferences >= warmup_) {
    return false;
  }
  if (call.begin.kind == SpanKind::Inference) {
    seen = {seen.inferences + 1, std::max(seen.latest, call.begin.id)};
  }
  return true;
}

void Summarizer::gpu(const GpuActivity& activity) {
  if (warmup_ > 0 && activity.model != nullptr) {
    const Warming& seen = warmed_[{activity.process->id, activity.model->id}];
    if (seen.inferences < warmup_ || activity.inference <= seen.latest) {
      if (activity.kind != GpuKind::Inference) {
        count(activity.left_out());
      }
      return;
    }
  }
  count(activity);
}

void Summarizer::count(const GpuActivity& activity) {
  for (Period& period : periods_) {
    period.table.add(activity);
  }
  reporter_.gpu(activity);
}

void Summarizer::call(const Call& call) {
  if (is_warmup(call)) {
    for (Period& period : periods_) {
      if (call.begin.kind == SpanKind::Inference) {
        ++period.table.stats_for(call).warmup;
      }
    }
    return;
  }
  if (call.owner == 0) {
    count(call);
  } else if (operators_.size() < kMaxOpenInferences) {
    call.add_to(operators_[call.owner]);
  }
  reporter_.call(call);
}

void Summarizer::count(const Call& call) {
  inferences_ += call.begin.kind == SpanKind::Inference ? 1 : 0;
  const auto operators = operators_.extract(call.begin.id);
  for (Period& period : periods_) {
    period.table.stats_for(call).add(call, operators ? &operators.mapped() : nullptr);
  }
}

void Summarizer::note(const Note& note) {
  for (Period& period : periods_) {
    if (const auto* loss = std::get_if<Loss>(&note)) {
      period.lost[loss->cause] += loss->count;
    } else if (const auto* gap = std::get_if<Gap>(&note)) {
      period.gaps.add(*gap);
    } else if (const auto* generation = std::get_if<Generation>(&note)) {
      period.table.add(*generation);
    } else if (const auto* overhead = std::get_if<Overhead>(&note)) {
      period.overhead.add(*overhead);
    }
  }
  if (const auto* probing = std::get_if<Probing>(&note)) {
    probed_.insert(probing->what);
  } else if (const auto* dropped = std::get_if<SpanDropped>(&note)) {
    operators_.erase(dropped->id);
  } else if (const auto* ended = std::get_if<ProcessEnded>(&note); ended != nullptr && is_system_wide_) {
    ended_.push_back(ended->id);
  }
  const auto* warning = std::get_if<Warning>(&note);
  if (warning == nullptr || warnings_.add(*warning) != nullptr) {
    reporter_.note(note);
  }
}

void Summarizer::checkpoint(const Checkpoint& checkpoint) {
  for (Period& period : periods_) {
    period.elapsed.add(checkpoint.from_ns, checkpoint.to_ns);
    if (checkpoint.observed) {
      period.observed.add(checkpoint.from_ns, checkpoint.to_ns);
    }
  }
  latest_.back() = checkpoint;
  pool_ended();
  reporter_.checkpoint(checkpoint);
  if (checkpoint.kind == CheckpointKind::Summary && options_.periodic) {
    reporter_.summary(current(options_.by));
    if (options_.reset) {
      periods_.back() = {};
      periods_.back().elapsed.add(checkpoint.to_ns, checkpoint.to_ns);
    }
  }
}

void Summarizer::pool_ended() {
  constexpr std::size_t kKeptApart = 100;
  for (; ended_.size() > kKeptApart; ended_.pop_front()) {
    for (Period& period : periods_) {
      period.table.pool(ended_.front());
    }
    warmed_.erase(warmed_.lower_bound({ended_.front(), 0}), warmed_.lower_bound({ended_.front() + 1, 0}));
  }
}

void Summarizer::finish() {
  is_finished_ = true;
  reporter_.summary(current(options_.by));
}

Summary Summarizer::summarize(const Period& period, GroupBy by, const std::set<std::int32_t>& pids) const {
  Summary summary{.final = is_finished_,
                  .start_ns = period.elapsed.start_ns(),
                  .elapsed_ns = period.elapsed.length_ns(),
                  .observed_ns = period.observed.length_ns(),
                  .devices = period.table.devices(),
                  .lost = period.lost,
                  .gaps = period.gaps,
                  .overhead = period.overhead};
  std::erase_if(summary.devices,
                [&](const DeviceRow& row) { return !pids.empty() && !pids.contains(row.process->pid); });
  StatsTable table = period.table;
  std::uint64_t doubtful = 0;
  for (const Checkpoint& checkpoint : latest_) {
    doubtful += checkpoint.doubtful_calls;
    for (const Call& call : checkpoint.in_flight) {
      table.stats_for(call).add_running(call, checkpoint.to_ns);
    }
  }
  for (Row& row : table.rows({by, hosts_.size() > 1, pids})) {
    auto& rows = row.model != nullptr ? summary.models
                 : row.placement      ? summary.other_operators
                                      : summary.functions;
    rows.push_back(std::move(row));
  }
  summary.warnings = warnings_.all();
  const std::vector<Warning> own = caveats(summary, probed_);
  summary.warnings.insert(summary.warnings.begin(), own.begin(), own.end());
  if (doubtful > 0) {
    summary.warnings.push_back(
        {"inside_open_call",
         counted(doubtful, "call") + " ran inside an inference that has not ended, and count as part of it"});
  }
  if (table.overflowed()) {
    summary.warnings.push_back({"too_many_rows",
                                "there were too many processes to keep apart; the later ones "
                                "are counted together, without a pid or labels"});
  }
  return summary;
}

}  // namespace infertrace
