#include "cli/terminal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <langinfo.h>
#include <termios.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "cli/console.h"

// Last, because of its macros. term.h has worse ones, such as `lines`.
#define NCURSES_NOMACROS
#include <curses.h>
extern "C" int setupterm(const char* name, int fd, int* error);

namespace infertrace {
namespace {

constexpr short kCautionColours = 1;
constexpr int kEscape = 27;
constexpr int kDelete = 127;

std::string capability(const char* name) {
  const char* text = ::tigetstr(name);
  return text != nullptr && reinterpret_cast<std::intptr_t>(text) != -1 ? text : "";
}

// A process that undoes the screen's settings if the tracer dies, even by SIGKILL. A byte in the pipe
// dismisses it. A shell that has set up the terminal again by then keeps its own modes.
Fd start_restorer(const termios& before) {
  termios during{};
  ::tcgetattr(STDIN_FILENO, &during);
  const std::string undo =
      capability("sgr0") + capability("cnorm") + capability("rmkx") + capability("rmcup");
  auto pipe = make_pipe();
  if (!pipe || ::fork() != 0) {
    return pipe ? std::move(pipe->write_end) : Fd();
  }
  constexpr int kPipe = STDERR_FILENO;
  ::dup2(pipe->read_end.get(), kPipe);
  ::close_range(kPipe + 1, ~0U, 0);
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  if (char dismissal = 0; ::read(kPipe, &dismissal, 1) == 0) {
    write_all(STDOUT_FILENO, undo);
    termios now{};
    if (::tcgetattr(STDIN_FILENO, &now) == 0 && std::memcmp(now.c_cc, during.c_cc, sizeof now.c_cc) == 0 &&
        now.c_lflag == during.c_lflag) {
      ::tcsetattr(STDIN_FILENO, TCSANOW, &before);
    }
  }
  ::_exit(0);
}

attr_t attributes_of(LineStyle style) {
  switch (style) {
    case LineStyle::Heading:
      return A_BOLD;
    case LineStyle::Selected:
      return A_REVERSE;
    case LineStyle::Caution:
      return wants_colour(STDOUT_FILENO) ? COLOR_PAIR(kCautionColours) : A_NORMAL;
    default:
      return A_NORMAL;
  }
}

}  // namespace

Result<> Terminal::check() {
  constexpr const char* kHint = "run it in a terminal, or leave out `top` for summaries that scroll";
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) {
    return fail("top needs a terminal for its input and its output", kHint, ErrorKind::Usage);
  }
  if (int error = 0; ::setupterm(nullptr, STDOUT_FILENO, &error) != OK || capability("cup").empty()) {
    const char* name = std::getenv("TERM");
    return fail(fmt::format("top cannot draw on a terminal of the type '{}'", name != nullptr ? name : ""),
                "set TERM to one that is installed, such as xterm-256color", ErrorKind::Usage);
  }
  return {};
}

// Ctrl-Z is switched off, since a stopped tracer loses calls.
Terminal::Terminal() {
  constexpr int kEscapeDelayMs = 25;
  std::setlocale(LC_CTYPE, "");
  ::unsetenv("COLUMNS");
  ::unsetenv("LINES");
  termios before{};
  ::tcgetattr(STDIN_FILENO, &before);
  screen_ = ::newterm(nullptr, stdout, stdin);
  ::cbreak();
  ::noecho();
  termios modes{};
  ::tcgetattr(STDIN_FILENO, &modes);
  modes.c_cc[VSUSP] = modes.c_cc[VSTOP] = _POSIX_VDISABLE;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  ::def_prog_mode();
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(kEscapeDelayMs);
  ::curs_set(0);
  if (::has_colors() && ::start_color() == OK && ::use_default_colors() == OK) {
    ::init_pair(kCautionColours, COLOR_YELLOW, -1);
  }
  restorer_ = start_restorer(before);
}

Terminal::~Terminal() {
  ::endwin();
  ::delscreen(screen_);
  write_all(restorer_.get(), "-");
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the library keeps the state
std::optional<KeyPress> Terminal::next_key() {
  static const std::map<int, Key> kKeys = {
      {KEY_UP, Key::Up},          {KEY_DOWN, Key::Down},   {KEY_PPAGE, Key::PageUp},
      {KEY_NPAGE, Key::PageDown}, {KEY_ENTER, Key::Enter}, {'\n', Key::Enter},
      {'\r', Key::Enter},         {kEscape, Key::Escape},  {KEY_BACKSPACE, Key::Erase},
      {kDelete, Key::Erase},      {'\b', Key::Erase}};
  const int code = ::wgetch(stdscr);
  if (code == ERR) {
    return std::nullopt;
  }
  if (const auto named = kKeys.find(code); named != kKeys.end()) {
    return KeyPress{named->second};
  }
  return code >= ' ' && code <= UINT8_MAX ? KeyPress{Key::Letter, static_cast<char>(code)}
                                          : KeyPress{Key::Other};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
ScreenSize Terminal::size() const {
  return {static_cast<std::size_t>(::getmaxx(stdscr)), static_cast<std::size_t>(::getmaxy(stdscr)),
          std::string_view(::nl_langinfo(CODESET)) == "UTF-8"};
}

// A line that is too wide is cut at a space, so that no figure is cut in two.
void Terminal::show(const std::vector<ScreenLine>& lines) {
  ::werase(stdscr);
  for (int row = 0; const ScreenLine& line : lines) {
    std::string text = line.text;
    while (display_width(text) > size().width && text.find(' ') != std::string::npos) {
      text.resize(text.rfind(' '));
    }
    ::wattrset(stdscr, static_cast<int>(attributes_of(line.style)));
    ::wmove(stdscr, row++, 0);
    ::wclrtoeol(stdscr);
    ::waddstr(stdscr, text.c_str());
  }
  ::wrefresh(stdscr);
}

}  // namespace infertrace
