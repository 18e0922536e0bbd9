#include "sinks/top/view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/duration.h"
#include "base/text.h"
#include "sinks/top/parts.h"

namespace infertrace {
namespace {

struct Order {
  const char* name;
  double (*weight)(const TopRow&);
};

double percentile_of(const TopRow& top, unsigned percent) {
  const Histogram& latency = top.row.stats.latency_ns;
  return latency.count() > 0 ? static_cast<double>(latency.percentile(percent)) : 0;
}

// The heaviest comes first, and then the names decide.
constexpr std::array kOrders = {
    Order{"rate", [](const TopRow& top) { return top.rate.value_or(0); }},
    Order{"p50", [](const TopRow& top) { return percentile_of(top, 50); }},
    Order{"p99", [](const TopRow& top) { return percentile_of(top, 99); }},
    Order{"errors", [](const TopRow& top) { return static_cast<double>(top.row.stats.errors); }},
    Order{"time", [](const TopRow& top) { return static_cast<double>(top.row.stats.latency_ns.sum()); }},
    Order{"name", [](const TopRow& /*top*/) { return 0.0; }}};

constexpr const char* kKeys =
    "q quit  Enter detail  s sort  r reverse  / filter  p pause  w window  PgUp PgDn";

}  // namespace

bool TopView::press(KeyPress press) {
  if (is_typing_) {
    type(press);
    return true;
  }
  moves_ += press.key == Key::Down ? 1 : press.key == Key::Up ? -1 : 0;
  page_ += press.key == Key::PageDown ? 1 : press.key == Key::PageUp ? -1 : 0;
  if (press.key == Key::Escape && !shows_detail_) {
    filter_.clear();
  } else if (press.key == Key::Enter || press.key == Key::Escape) {
    shows_detail_ = !shows_detail_;
    page_ = 0;
  }
  return press.key != Key::Letter || command(press.letter);
}

void TopView::type(KeyPress press) {
  constexpr std::size_t kLongest = 100;
  is_typing_ = press.key != Key::Enter && press.key != Key::Escape;
  if (press.key == Key::Letter && filter_.size() < kLongest) {
    filter_ += press.letter;
  } else if (press.key == Key::Escape || press.key == Key::Erase) {
    filter_.resize(press.key == Key::Erase && !filter_.empty() ? filter_.size() - 1 : 0);
  }
}

bool TopView::command(char letter) {
  moves_ += letter == 'j' ? 1 : letter == 'k' ? -1 : 0;
  order_ = (order_ + (letter == 's' ? 1 : 0)) % kOrders.size();
  is_reversed_ ^= letter == 'r';
  is_paused_ ^= letter == 'p' || letter == ' ';
  shows_latest_ ^= letter == 'w' && !is_paused_;
  is_typing_ = letter == '/';
  return letter != 'q';
}

std::vector<const TopRow*> TopView::choose_rows(const TopData& data) {
  std::vector<const TopRow*> rows;
  for (const TopRow& top : data.rows) {
    if (::strcasestr(top.title.c_str(), filter_.c_str()) != nullptr) {
      rows.push_back(&top);
    }
  }
  std::ranges::sort(rows, {}, [&](const TopRow* top) {
    return std::pair(-kOrders.at(order_).weight(*top), std::string_view(top->title));
  });
  if (is_reversed_) {
    std::ranges::reverse(rows);
  }
  const auto kept = std::ranges::find(rows, selected_title_, &TopRow::title);
  selected_ = (kept != rows.end() ? kept - rows.begin() : selected_) + moves_;
  selected_ = std::clamp<std::ptrdiff_t>(selected_, 0, std::max<std::ptrdiff_t>(std::ssize(rows) - 1, 0));
  // Until the user chooses a row, the first is selected.
  if (!rows.empty() && (std::exchange(moves_, 0) != 0 || shows_detail_)) {
    selected_title_ = rows[selected_]->title;
  }
  return rows;
}

std::string TopView::status(const TopData& data, std::size_t shown) const {
  if (data.elapsed_ns == 0) {
    return "tracing; the first figures are on their way";
  }
  return fmt::format(
      "{}{} {}, by {}{}{}", is_paused_ ? "PAUSED  " : "", data.is_latest ? "last" : "all",
      format_duration(data.elapsed_ns), kOrders.at(order_).name, is_reversed_ ? " reversed" : "",
      filter_.empty() ? ""
                      : fmt::format(", {} of {} match '{}'", shown, data.rows.size(), printable(filter_)));
}

std::vector<ScreenLine> TopView::pane(const TopData& data, const TopRow* row, ScreenSize size) {
  const std::vector<ScreenLine> all = detail_lines(data, row, size);
  if (size.height == 0 || all.empty()) {
    return {};
  }
  const std::ptrdiff_t height = static_cast<std::ptrdiff_t>(size.height);
  page_ = std::clamp<std::ptrdiff_t>(page_, 0, (std::ssize(all) - 1) / height);
  return {all.begin() + (page_ * height), all.begin() + std::min((page_ + 1) * height, std::ssize(all))};
}

std::vector<ScreenLine> TopView::draw(const TopData& data, ScreenSize size) {
  const std::vector<const TopRow*> rows = choose_rows(data);
  const TopRow* chosen = rows.empty() ? nullptr : rows[selected_];
  std::vector<ScreenLine> foot = foot_lines(data, shows_detail_ ? nullptr : chosen, size);
  foot.push_back({is_typing_ ? "filter: " + printable(filter_) + "_" : kKeys, LineStyle::Heading});
  constexpr std::size_t kFewestAbove = 3;
  if (size.height < foot.size() + kFewestAbove) {
    foot.clear();
  }
  const std::size_t body = size.height - foot.size();
  const std::size_t room = body - std::min<std::size_t>(body, 2);
  const std::size_t listed = std::min(rows.size(), shows_detail_ ? std::min(room, 1 + (room / 4)) : room);
  const std::size_t first = std::max<std::size_t>(selected_ + 1, listed) - listed;

  const RowLayout layout(rows, size);
  std::vector<ScreenLine> lines = {{status(data, rows.size())}, {layout.heading(), LineStyle::Heading}};
  for (std::size_t index = first; index < first + listed; ++index) {
    lines.push_back(
        {layout.line(*rows[index]), rows[index] == chosen ? LineStyle::Selected : LineStyle::Plain});
  }
  if (shows_detail_) {
    std::ranges::copy(pane(data, chosen, {size.width, room - listed, size.has_unicode}),
                      std::back_inserter(lines));
  }
  lines.resize(body);
  lines.insert(lines.end(), foot.begin(), foot.end());
  return lines;
}

}  // namespace infertrace
