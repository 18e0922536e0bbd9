#include "analysis/analyzer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace infertrace {

Analyzer::Analyzer(AnalysisOptions options, CallSink& sink)
    : options_(std::move(options)),
      sink_(sink),
      gpu_({.name = [this](NameId id) -> const NameDefined& { return open_.name(id); },
            .send =
                [this](const GpuActivity& activity) {
                  sink_.gpu(activity);
                  count_toward_checkpoint(0);
                },
            .warn = [this](const Warning& warning) { on(warning); }}) {}

void Analyzer::accept(const Event& event) {
  const bool is_span = std::holds_alternative<SpanBegin>(event) || std::holds_alternative<SpanEnd>(event) ||
                       std::holds_alternative<SpanDropped>(event);
  if (!is_span || !count_reached()) {
    std::visit([this](const auto& each) { on(each); }, event);
  }
}

void Analyzer::on(ProcessDefined event) {
  event.host = options_.run.host;
  if (options_.run.is_system_wide) {
    event.labels["host"] = event.host;
  }
  open_.define(event);
}

void Analyzer::on(const ProcessEnded& event) {
  gpu_.end_process(event.id);
  sequences_.forget(event.id);
  context_.forget(event.id);
  open_.forget(event.id);
  sink_.note(event);
}

void Analyzer::on(const Probing& event) {
  if (probed_.insert(event.what).second) {
    sink_.note(event);
  }
}

// A window takes the calls that begin in it, however long they run. Those that end in it would be the
// shorter.
void Analyzer::on(const SpanBegin& event) {
  if (!paused_ns_ || event.time_ns <= *paused_ns_ || open_.is_open(event.parent)) {
    const Call* call = open_.begin(event, event.time_ns >= detail_from_ns_ && event.time_ns <= detail_to_ns_);
    if (call == nullptr || event.kind != SpanKind::Inference) {
      return;
    }
    context_.begin(*call);
    if (options_.gpu) {
      gpu_.of(event.process).begin(*call);
    }
  }
}

void Analyzer::on(const SpanEnd& event) {
  std::optional<Call> call = open_.end(event);
  if (!call) {
    return;
  }
  has_inferences_ |= call->begin.kind == SpanKind::Inference;
  if (has_inferences_ ? call->begin.kind == SpanKind::Inference
                      : call->begin.kind == SpanKind::Custom && call->begin.parent == 0) {
    overhead_.traced_ns += call->duration_ns;
  }
  context_.end(*call);
  if (call->begin.runs) {
    sequences_.add(*call);
  }
  sink_.call(*call);
  if (call->begin.kind == SpanKind::Inference && options_.gpu) {
    gpu_.of(call->begin.process).end(*call);
  }
  if (call->begin.kind == SpanKind::Inference && options_.has_enough()) {
    count_reached_ns_ = event.time_ns;
    gpu_.stop_at(event.time_ns);
  }
  count_toward_checkpoint(event.time_ns);
}

void Analyzer::count_toward_checkpoint(std::int64_t time_ns) {
  if (++calls_since_checkpoint_ >= options_.calls_per_checkpoint) {
    checkpoint(CheckpointKind::Progress, time_ns);
  }
}

void Analyzer::on(const SpanDropped& event) {
  if (const std::uint64_t lost = open_.drop(event.id); lost > 0) {
    sink_.note(Loss{paused_ns_ ? LossCause::WindowEnded : LossCause::Unfinished, lost});
    sink_.note(event);
    context_.drop(event.id);
    gpu_.drop(event.id);
  }
}

void Analyzer::on(const Gap& event) {
  if (checkpoint_ns_) {
    sink_.note(event);
  }
}

void Analyzer::on(const Warning& event) {
  if (const Warning* added = warnings_.add(event)) {
    sink_.note(*added);
  }
}

void Analyzer::on(const Control& event) {
  if (event.action == Action::Start) {
    options_.run.unix_ns += event.time_ns - options_.run.monotonic_ns;
    options_.run.monotonic_ns = event.time_ns;
    checkpoint_ns_ = event.time_ns;
    sink_.start(options_.run);
    gpu_.start_at(event.time_ns);
    return;
  }
  if (event.action == Action::PauseDetail) {
    detail_to_ns_ = event.time_ns;
    return;
  }
  if (event.action == Action::ResumeDetail) {
    detail_from_ns_ = event.time_ns;
    detail_to_ns_ = INT64_MAX;
    return;
  }
  if (event.action == Action::Stop) {
    gpu_.stop_at(event.time_ns);
    gpu_.finish();
  }
  if (event.action == Action::Stop || event.action == Action::Resume) {
    sequences_.close_all();
  }
  checkpoint(event.action == Action::Stop        ? CheckpointKind::Final
             : event.action == Action::Summarize ? CheckpointKind::Summary
                                                 : CheckpointKind::Progress,
             event.time_ns);
  if (event.action == Action::Pause) {
    paused_ns_ = event.time_ns;
  } else if (event.action == Action::Resume) {
    paused_ns_.reset();
  }
}

void Analyzer::checkpoint(CheckpointKind kind, std::int64_t time_ns) {
  if (!checkpoint_ns_) {
    return;
  }
  Checkpoint checkpoint{.kind = kind,
                        .from_ns = *checkpoint_ns_,
                        .to_ns = std::max(*checkpoint_ns_, count_reached_ns_.value_or(time_ns)),
                        .observed = !paused_ns_,
                        .doubtful_calls = open_.doubtful_calls()};
  open_.for_each([&](const Call& call) {
    if (call.begin.kind != SpanKind::Load) {
      checkpoint.in_flight.push_back(call);
    }
  });
  if (const Overhead before = std::exchange(reported_overhead_, overhead_);
      overhead_.hits > before.hits || overhead_.traced_ns > before.traced_ns) {
    Overhead added{overhead_.hits - before.hits, overhead_.cost_ns - before.cost_ns,
                   std::max<std::int64_t>(overhead_.traced_ns - before.traced_ns, 0)};
    // Calls past the count were hit but not timed, so the fraction stays what it was before.
    if (count_reached()) {
      const auto fraction = before.fraction();
      added.traced_ns = fraction > 0.0 ? std::llround(static_cast<double>(added.cost_ns) / *fraction) : 0;
    }
    sink_.note(added);
  }
  sequences_.close_overdue(checkpoint.to_ns, checkpoint.in_flight);
  checkpoint_ns_ = checkpoint.to_ns;
  calls_since_checkpoint_ = 0;
  sink_.checkpoint(checkpoint);
}

}  // namespace infertrace
