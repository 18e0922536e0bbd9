#include "sinks/presenter.h"

#include <fmt/core.h>

namespace infertrace {

void Presenter::start(const RunInfo& run) {
  if (!std::exchange(run_id_, run.id)) {
    output_.begin();
  }
  output_.write(format_->ready(run));
}

// Operators and GPU work share their inference's lot.
bool Presenter::is_selected(SpanId lot, std::int64_t duration_ns) const {
  return options_.calls.takes(run_id_.value_or(0), lot, duration_ns);
}

void Presenter::call(const Call& call) {
  format_->count(call);
  if (!is_selected(call.owner != 0 ? call.owner : call.begin.id, call.duration_ns)) {
    return;
  }
  if (output_.is_behind()) {
    ++dropped_;
  } else {
    output_.write(format_->call(call));
  }
}

void Presenter::gpu(const GpuActivity& activity) {
  if (!is_selected(activity.inference != 0 ? activity.inference : activity.correlation,
                   activity.duration_ns)) {
    return;
  }
  const std::string text = format_->gpu(activity);
  if (!text.empty() && output_.is_behind()) {
    ++dropped_;
  } else {
    output_.write(text);
  }
}

void Presenter::note(const Note& note) {
  if (const auto* warning = std::get_if<Warning>(&note)) {
    warn(*warning);
  }
  if (run_id_) {
    output_.write(format_->note(note));
  }
}

void Presenter::warn(const Warning& warning) {
  if (const Warning* added = warned_.add(warning)) {
    output_.warn(*added);
  }
}

void Presenter::summary(const Summary& summary) {
  // Where each summary covers all before it, one that a stalled reader misses loses nothing.
  if (!summary.final && !options_.needs_every_summary && output_.is_behind()) {
    return;
  }
  const CallSelection& selection = options_.calls;
  if (selection.one_in == 1) {
    output_.write(format_->summary(summary));
  } else {
    Summary marked = summary;
    marked.warnings.push_back(
        {"calls_sampled",
         fmt::format("about one call in {} is listed; the figures cover every call", selection.one_in)});
    output_.write(format_->summary(marked));
  }
  if (summary.final && options_.repeats_warnings) {
    std::ranges::for_each(summary.warnings, [&](const Warning& each) { warn(each); });
  }
}

}  // namespace infertrace
