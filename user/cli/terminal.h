// The whole screen of the terminal, for as long as this lives. It is given back however the tracer ends.
#pragma once

#include <memory>

#include "base/fd.h"
#include "base/result.h"
#include "sinks/top/view.h"

struct screen;

namespace infertrace {

class Terminal {
 public:
  // Fails unless stdin and stdout are a terminal that can be drawn on.
  static Result<> check();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Does not wait. A change of size counts as a key that does nothing.
  std::optional<KeyPress> next_key();
  ScreenSize size() const;
  void show(const std::vector<ScreenLine>& lines);

 private:
  screen* screen_ = nullptr;
  Fd restorer_;
};

}  // namespace infertrace
