#include "cli/top_screen.h"

#include <csignal>

#include "cli/console.h"

namespace infertrace {

void TopScreen::advance(const std::function<Summary()>& whole) {
  if (!thread_.joinable()) {
    hold_notes();
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  if (const std::pair wanted(history_.periods(), wants_latest_.load());
      handed_ != wanted && wanted.first > 0) {
    TopData data = history_.view(whole(), wanted.second);
    handed_ = wanted;
    const std::scoped_lock lock(mutex_);
    fresh_ = std::move(data);
  }
}

void TopScreen::run(const std::stop_token& stop) {
  constexpr auto kPoll = std::chrono::milliseconds(20);
  Terminal terminal;
  TopView view;
  TopData data;
  for (bool has_changed = true; !stop.stop_requested(); std::this_thread::sleep_for(kPoll)) {
    while (const auto press = terminal.next_key()) {
      has_changed = true;
      if (!view.press(*press)) {
        ::kill(::getpid(), SIGINT);
      }
    }
    wants_latest_ = view.shows_latest();
    if (const std::scoped_lock lock(mutex_); fresh_ && !view.is_paused()) {
      data = std::exchange(fresh_, std::nullopt).value_or(TopData());
      has_changed = true;
    }
    if (std::exchange(has_changed, false)) {
      terminal.show(view.draw(data, terminal.size()));
    }
  }
}

void TopScreen::close() {
  thread_ = {};
  release_notes();
}

}  // namespace infertrace
