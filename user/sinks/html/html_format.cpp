#include <fmt/core.h>

#include <set>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "sinks/format.h"
#include "sinks/gpu_details.h"
#include "sinks/html/charts.h"
#include "sinks/html/page.h"
#include "sinks/summary_grids.h"
#include "sinks/time_details.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxSeries = 200;
constexpr std::size_t kMaxSections = 40;

// Takes printable text.
std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return html;
}

std::string table(const char* kind, const std::string& caption, const std::vector<GridRow>& rows) {
  std::string html = fmt::format(R"(<table class="{}"><caption>{}</caption>)", kind, caption);
  for (const GridRow& row : rows) {
    html += "<tr>";
    for (const Cell& cell : row) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == &rows.front() ? "th" : "td",
                          cell.emphasis == Emphasis::Alarm ? R"( class="alarm")" : "", escaped(cell.text));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string side_by_side(const std::string& html) {
  return html.empty() ? "" : R"(<div class="row">)" + html + "</div>\n";
}

std::string grid_tables(const char* kind, const std::vector<OperatorGrid>& grids) {
  std::string html;
  for (const OperatorGrid& grid : grids) {
    const std::size_t shown = grid.rows.size() - 1;
    html += table(kind,
                  grid.left_out > 0 ? fmt::format("{}: {} of {}", grid.caption, shown, shown + grid.left_out)
                                    : grid.caption,
                  grid.rows);
  }
  return html;
}

std::string paragraphs(const char* kind, const std::vector<std::string>& sentences) {
  std::string html;
  for (const std::string& sentence : sentences) {
    html += fmt::format("<p class=\"{}\">{}</p>\n", kind, escaped(sentence));
  }
  return html;
}

std::string gpu_part(const Details& details) {
  return paragraphs("gpu", details.sentences) + side_by_side(grid_tables("gpu", details.grids));
}

std::string titled(const std::string& title, const std::string& html) {
  return html.empty() ? "" : "<section><h2>" + escaped(title) + "</h2>" + html + "</section>\n";
}

class HtmlFormat final : public Format {
 public:
  std::string ready(const RunInfo& run) override {
    first_run_ = first_run_.value_or(run);
    hosts_.insert(printable(run.host));
    return {};
  }

  void count(const Call& call) override {
    if (call.begin.kind != SpanKind::Inference && call.begin.kind != SpanKind::Custom) {
      return;
    }
    const Key key{call.model, call.model != nullptr ? std::string_view() : *call.name, call.timing};
    if (series_.size() < kMaxSeries || series_.contains(key)) {
      series_[key].add(call, first_run_->monotonic_ns);
    }
  }

  std::string call(const Call& /*call*/) override { return {}; }

  std::string summary(const Summary& summary) override {
    std::string html = kPageStart + introduction(summary);
    html += summary.models.empty()
                ? ""
                : side_by_side(table("summary", "Models", model_grid(summary, GroupBy::Model)));
    html += summary.functions.empty()
                ? ""
                : side_by_side(table("summary", "Functions", function_grid(summary, GroupBy::Model)));
    html += kLegend + paragraphs("overhead", overhead_sentences(summary.overhead));
    std::size_t sections = 0;
    for (const auto* rows : {&summary.models, &summary.functions, &summary.other_operators}) {
      for (const Row& row : *rows) {
        html += ++sections <= kMaxSections ? section(row, summary) : "";
      }
    }
    if (sections > kMaxSections || series_.size() >= kMaxSeries) {
      html += "<p>Not every row has its charts here; choose some with --model.</p>";
    }
    for (const DeviceRow& row : summary.devices) {
      const Details details = device_details(row);
      html += titled(details.title, gpu_part(details));
    }
    return html + "</html>\n";
  }

 private:
  using Key = std::tuple<const ModelDefined*, std::string_view, Timing>;

  std::string introduction(const Summary& summary) const {
    const auto runtime = only_runtime(summary);
    std::string html =
        fmt::format("<p>{}{}, for {} from {}. Times count from the start of the recording.</p>\n",
                    runtime ? escaped(printable(*runtime)) + " on " : "",
                    escaped(join({hosts_.begin(), hosts_.end()}, ", ")), format_duration(summary.elapsed_ns),
                    format_instant(first_run_->unix_ns +
                                   std::max<std::int64_t>(summary.start_ns - first_run_->monotonic_ns, 0)));
    std::string warnings;
    for (const Warning& warning : summary.warnings) {
      warnings += "<li>" + escaped(printable(warning.message)) + "</li>\n";
    }
    return warnings.empty() ? html : html + "<ul>" + warnings + "</ul>\n";
  }

  std::string section(const Row& row, const Summary& summary) const {
    const Histogram& latency = row.stats.latency_ns;
    const auto found =
        series_.find({row.model, row.model != nullptr ? std::string_view() : row.name, row.timing});
    std::string charts;
    std::string tables;
    if (found != series_.end() && latency.count() > 0) {
      const CallSeries& series = found->second;
      charts = histogram_chart(latency) + time_chart(series, latency) +
               (series.by_batch().empty() ? "" : batch_chart(series, latency));
      tables = table("slowest", "Slowest calls",
                     slowest_grid(row.stats, first_run_->monotonic_ns, hosts_.size() > 1));
    }
    tables +=
        row.stats.in_flight > 0 ? table("running", "Calls that had not ended", running_grid(row.stats)) : "";
    tables += grid_tables("operators", operator_grids(row.stats.operators));
    const std::string title = row_title(row, summary, GroupBy::Model).text +
                              (row.timing == Timing::LowerBound ? ", lower bounds" : "");
    return titled(title, paragraphs("time", time_sentences(row.stats)) +
                             paragraphs("tokens", token_sentences(row.stats.tokens)) + side_by_side(charts) +
                             side_by_side(tables) + gpu_part(gpu_details(row.stats)));
  }

  std::optional<RunInfo> first_run_;
  std::set<std::string> hosts_;
  std::map<Key, CallSeries> series_;
};

}  // namespace

std::unique_ptr<Format> make_html_format() {
  return std::make_unique<HtmlFormat>();
}

}  // namespace infertrace
