#include "cli/top_screen.h"

#include <csignal>

#include "cli/console.h"

namespace infertrace {

void TopScreen::advance(const std::function<Summary()>& whole) {
  if (!terminal_) {
    hold_notes();
    terminal_.emplace();
  }
  bool has_changed = false;
  while (const auto press = terminal_->next_key()) {
    has_changed = true;
    if (!view_.press(*press)) {
      ::kill(::getpid(), SIGINT);
    }
  }
  if (const std::pair wanted(history_.periods(), view_.shows_latest());
      data_of_ != wanted && !view_.is_paused()) {
    data_ = history_.view(whole(), view_.shows_latest());
    data_of_ = wanted;
    has_changed = true;
  }
  if (has_changed) {
    terminal_->show(view_.draw(data_, terminal_->size()));
  }
}

void TopScreen::close() {
  terminal_.reset();
  release_notes();
}

}  // namespace infertrace
