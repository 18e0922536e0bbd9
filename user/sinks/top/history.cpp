#include "sinks/top/history.h"

#include "base/clock.h"
#include "sinks/summary_grids.h"

namespace infertrace {
namespace {

std::optional<double> rate_of(std::uint64_t calls, std::int64_t observed_ns) {
  return observed_ns > 0
             ? std::optional(static_cast<double>(calls) * kSecond / static_cast<double>(observed_ns))
             : std::nullopt;
}

}  // namespace

// A row of several processes has a pid in a period in which only one of them ran.
History::Key History::key_of(const Row& row) const {
  return {row.model, row.name, row.timing, by_ == GroupBy::Process ? row.pid : std::nullopt, row.labels};
}

void History::summary(const Summary& summary) {
  Period& period = periods_.emplace_back(summary.elapsed_ns, summary.observed_ns);
  for (const auto* rows : {&summary.models, &summary.functions}) {
    for (const Row& row : *rows) {
      period.rows[key_of(row)].stats.merge(row.stats);
    }
  }
  if (periods_.size() > kPeriodsKept) {
    periods_.pop_front();
  }
  ++count_;
}

TopData History::view(const Summary& whole, bool only_latest) const {
  TopData data{.start_ns = whole.start_ns,
               .elapsed_ns = only_latest ? 0 : whole.elapsed_ns,
               .is_latest = only_latest,
               .warnings = whole.warnings};
  const std::size_t first_shown = periods_.size() - std::min(periods_.size(), kPeriodsShown);
  std::int64_t observed_ns = only_latest ? 0 : whole.observed_ns;
  for (std::size_t index = first_shown; only_latest && index < periods_.size(); ++index) {
    data.elapsed_ns += periods_[index].elapsed_ns;
    observed_ns += periods_[index].observed_ns;
  }
  for (const auto* rows : {&whole.models, &whole.functions}) {
    for (const Row& row : *rows) {
      TopRow& top = data.rows.emplace_back(row, row_title(row, whole, by_).text);
      Stats& stats = top.row.stats;
      stats = only_latest ? Stats() : stats;
      const Key key = key_of(row);
      for (std::size_t index = 0; index < periods_.size(); ++index) {
        const auto found = periods_[index].rows.find(key);
        const bool ran = found != periods_[index].rows.end();
        top.rates.push_back(
            rate_of(ran ? found->second.stats.calls : 0, periods_[index].observed_ns).value_or(0));
        if (ran && only_latest && index >= first_shown) {
          stats.merge(found->second.stats);
        }
      }
      stats.in_flight = row.stats.in_flight;
      stats.oldest = row.stats.oldest;
      top.rate = rate_of(stats.calls, observed_ns);
    }
  }
  return data;
}

}  // namespace infertrace
