// A COMMAND that the tracer starts and is the parent of.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/signals.h"

namespace infertrace {

struct Launch {
  std::vector<std::string> arguments;
  bool stdout_to_stderr = false;
  rlimit open_files{};                           // as it was before the tracer raised its own
  std::map<std::string, std::string> variables;  // each is set unless it has a value already
  bool off_the_terminal = false;
};

class Command {
 public:
  // `before_exec` runs while the child waits. Must be called before any thread is started.
  static Result<Command> start(const Launch& launch, const Signals& signals,
                               const std::function<void(pid_t)>& before_exec);

  pid_t pid() const { return pid_; }
  // Its exit status as a shell gives it, once it has ended.
  std::optional<int> status();
  void signal(int number);
  // Returns true once it has ended, and false when the time is up or another stop is requested.
  bool wait(Signals& signals, std::int64_t timeout_ns);

 private:
  explicit Command(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  std::optional<int> status_;
};

// The file that `name` would run.
Result<std::string> find_program(const std::string& name);

}  // namespace infertrace
