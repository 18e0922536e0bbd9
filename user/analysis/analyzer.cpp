#include "analysis/analyzer.h"

#include <algorithm>

#include "analysis/caveats.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxWarnings = 100;
constexpr std::size_t kListedGaps = 20;

}  // namespace

void Analyzer::accept(const Event& event) {
  const bool is_span = std::holds_alternative<SpanBegin>(event) || std::holds_alternative<SpanEnd>(event) ||
                       std::holds_alternative<SpanDropped>(event);
  if (!is_span || !count_reached()) {
    std::visit([this](const auto& each) { on(each); }, event);
  }
}

void Analyzer::on(const SpanEnd& event) {
  const std::optional<Call> call = open_.end(event);
  if (!call) {
    return;
  }
  if (!call->counted_by_owner) {
    table_.stats_for(*call).add(*call);
  }
  if (!reporter_.call(*call)) {
    ++lost_[LossCause::SlowOutput];
  }
  if (call->begin.kind == SpanKind::Inference && ++inferences_ == options_.count) {
    count_reached_ns_ = event.time_ns;
  }
}

void Analyzer::on(const SpanDropped& event) {
  if (const std::uint64_t lost = open_.drop(event.id); lost > 0) {
    lost_[LossCause::Unfinished] += lost;
  }
}

void Analyzer::on(const Gap& event) {
  const std::int64_t length_ns = event.end_ns - event.start_ns;
  ++gaps_.count;
  gaps_.total_ns += length_ns;
  gaps_.longest_ns = std::max(gaps_.longest_ns, length_ns);
  if (gaps_.latest.size() == kListedGaps) {
    gaps_.latest.erase(gaps_.latest.begin());
  }
  gaps_.latest.push_back(event);
}

void Analyzer::on(const Warning& event) {
  if (warnings_.size() > kMaxWarnings || std::ranges::find(warnings_, event) != warnings_.end()) {
    return;
  }
  warnings_.push_back(warnings_.size() < kMaxWarnings
                          ? event
                          : Warning{"too_many_warnings", "there are more warnings than can be shown"});
  reporter_.warning(warnings_.back());
}

void Analyzer::on(const Control& event) {
  if (event.action == Action::Start) {
    start_ns_ = event.time_ns;
    gaps_ = {};
  } else {
    reporter_.summary(summarize(event));
  }
}

Summary Analyzer::summarize(const Control& control) const {
  Summary summary{.final = control.action == Action::Stop,
                  .start_ns = start_ns_,
                  .elapsed_ns = count_reached_ns_.value_or(control.time_ns) - start_ns_,
                  .lost = lost_,
                  .gaps = gaps_};
  StatsTable table = table_;
  open_.for_each([&](const Call& call) {
    if (call.begin.kind != SpanKind::Load) {
      ++table.stats_for(call).in_flight;
    }
  });
  for (Row& row : table.rows(options_.by, options_.host)) {
    auto& rows = row.model != nullptr ? summary.models
                 : row.placement      ? summary.other_operators
                                      : summary.functions;
    rows.push_back(std::move(row));
  }
  summary.warnings = caveats(summary, probed_);
  summary.warnings.insert(summary.warnings.end(), warnings_.begin(), warnings_.end());
  if (const std::uint64_t doubtful = open_.doubtful_calls(); doubtful > 0) {
    summary.warnings.push_back(
        {"inside_open_call", counted(doubtful, "call") +
                                 " ran inside an inference that has not ended, and count as "
                                 "part of it"});
  }
  if (table.overflowed()) {
    summary.warnings.push_back({"too_many_rows",
                                "there were too many processes to keep apart; the later ones "
                                "are counted together, without a pid or labels"});
  }
  return summary;
}

}  // namespace infertrace
