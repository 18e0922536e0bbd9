#include "cli/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstdlib>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/invoker.h"

namespace infertrace {
namespace {

constexpr int kSignalStatusBase = 128;
constexpr int kExecFailedStatus = 127;

tl::unexpected<Error> cannot_run(const std::string& name, int code) {
  if (code != ENOENT) {
    return fail(fmt::format("cannot run {}: {}", name, errno_text(code)),
                "check that it is a program which the user who called sudo may execute",
                ErrorKind::CommandNotRunnable);
  }
  return fail(fmt::format("{}: command not found", name), "give its full path; sudo resets PATH",
              ErrorKind::CommandNotFound);
}

bool become(const Invoker& user) {
  if (!user.name.empty()) {
    ::setenv("HOME", user.home.c_str(), 1);
    ::setenv("USER", user.name.c_str(), 1);
    ::setenv("LOGNAME", user.name.c_str(), 1);
  }
  return ::setgroups(user.groups.size(), user.groups.data()) == 0 && ::setgid(user.gid) == 0 &&
         ::setuid(user.uid) == 0;
}

// Returns only on failure, with errno set.
void exec_command(const Launch& launch, const Signals& signals) {
  signals.restore();
  ::setrlimit(RLIMIT_NOFILE, &launch.open_files);
  for (const auto& [name, value] : launch.variables) {
    const char* present = std::getenv(name.c_str());
    ::setenv(name.c_str(), value.c_str(), present != nullptr && *present == '\0' ? 1 : 0);
  }
  for (int fd = STDIN_FILENO; launch.off_the_terminal && fd <= STDERR_FILENO; ++fd) {
    if (::isatty(fd) != 0) {
      ::dup2(::open("/dev/null", O_RDWR | O_CLOEXEC), fd);
    }
  }
  if (launch.stdout_to_stderr) {
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  if (const auto user = sudo_invoker(); user && !become(*user)) {
    return;
  }
  // Covers COMMAND itself even if the guardian is killed along with the tracer.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  std::vector<std::string> arguments = launch.arguments;
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) {
    pointers.push_back(argument.data());
  }
  pointers.push_back(nullptr);
  ::execvp(pointers.front(), pointers.data());
}

}  // namespace

Result<Command> Command::start(const Launch& launch, const Signals& signals,
                               const std::function<void(pid_t)>& before_exec) {
  Pipe gate = TRY(make_pipe());
  Pipe outcome = TRY(make_pipe());
  const pid_t pid = ::fork();
  if (pid < 0) {
    return fail("cannot start the command: " + errno_text(), "raise the limit on processes");
  }
  int code = 0;
  if (pid == 0) {
    // The gate opens by closing, so it opens too if the tracer dies.
    gate.write_end.reset();
    wait_for_close(gate.read_end);
    exec_command(launch, signals);
    code = errno;
    write_all(outcome.write_end.get(), {reinterpret_cast<const char*>(&code), sizeof code});
    ::_exit(kExecFailedStatus);
  }
  before_exec(pid);
  gate.write_end.reset();
  outcome.write_end.reset();
  if (::read(outcome.read_end.get(), &code, sizeof code) == sizeof code) {
    ::waitpid(pid, nullptr, 0);
    return cannot_run(launch.arguments.front(), code);
  }
  return Command(pid);
}

std::optional<int> Command::status() {
  int raw = 0;
  if (!status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : kSignalStatusBase + WTERMSIG(raw);
  }
  return status_;
}

void Command::signal(int number) {
  if (number != 0 && !status()) {
    ::kill(pid_, number);
  }
}

bool Command::wait(Signals& signals, std::int64_t timeout_ns) {
  const std::int64_t start_ns = monotonic_ns();
  const unsigned requests = signals.stop_requests();
  while (!status() && signals.stop_requests() == requests && monotonic_ns() - start_ns < timeout_ns) {
    signals.wait(std::min(kSecond, timeout_ns - (monotonic_ns() - start_ns)));
  }
  return status().has_value();
}

Result<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return ::access(name.c_str(), X_OK) == 0 ? Result<std::string>(name) : cannot_run(name, errno);
  }
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return cannot_run(name, ENOENT);
}

}  // namespace infertrace
