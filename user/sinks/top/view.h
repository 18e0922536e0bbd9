// What top shows, and what its keys change. It knows no terminal.
#pragma once

#include "sinks/text_layout.h"
#include "sinks/top/history.h"

namespace infertrace {

enum class Key : std::uint8_t { Letter, Up, Down, PageUp, PageDown, Enter, Escape, Erase, Other };

struct KeyPress {
  Key key = Key::Letter;
  char letter = 0;
};

enum class LineStyle : std::uint8_t { Plain, Heading, Selected, Caution };

struct ScreenLine {
  std::string text;
  LineStyle style = LineStyle::Plain;
};

struct ScreenSize {
  std::size_t width = 0;
  std::size_t height = 0;
  bool has_unicode = false;
};

class TopView {
 public:
  // Returns false for a key that ends it.
  bool press(KeyPress press);
  bool is_paused() const { return is_paused_; }
  bool shows_latest() const { return shows_latest_; }

  // Exactly as many lines as the screen has. The terminal cuts those that are too wide.
  std::vector<ScreenLine> draw(const TopData& data, ScreenSize size);

 private:
  void type(KeyPress press);
  bool command(char letter);
  std::vector<const TopRow*> choose_rows(const TopData& data);
  std::string status(const TopData& data, std::size_t shown) const;
  std::vector<ScreenLine> pane(const TopData& data, const TopRow* row, ScreenSize size);

  std::size_t order_ = 0;
  bool is_reversed_ = false;
  bool is_paused_ = false;
  bool shows_latest_ = true;
  bool shows_detail_ = false;
  bool is_typing_ = false;
  std::string filter_;
  std::string selected_title_;  // so that the selection follows its row as the order changes
  std::ptrdiff_t selected_ = 0;
  std::ptrdiff_t moves_ = 0;
  std::ptrdiff_t page_ = 0;
};

}  // namespace infertrace
