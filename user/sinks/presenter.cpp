#include "sinks/presenter.h"

#include <fmt/core.h>

namespace infertrace {
namespace {

// SplitMix64's finaliser.
std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace

void Presenter::start(const RunInfo& run) {
  if (!std::exchange(run_id_, run.id)) {
    output_.begin();
  }
  output_.write(format_->ready(run));
}

// Every Nth call could fall in step with a pattern of the target's. An operator shares its inference's lot.
bool Presenter::is_selected(const Call& call) const {
  const CallSelection& selection = options_.calls;
  const SpanId lot = call.owner != 0 ? call.owner : call.begin.id;
  return selection.enabled && call.duration_ns >= selection.min_latency_ns &&
         scramble(scramble(lot) + run_id_.value_or(0)) % selection.one_in == 0;
}

void Presenter::call(const Call& call) {
  format_->count(call);
  if (!is_selected(call)) {
    return;
  }
  if (output_.is_behind()) {
    ++dropped_;
  } else {
    output_.write(format_->call(call));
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
