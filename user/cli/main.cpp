#include <csignal>
#include <exception>

#include "cli/console.h"
#include "cli/verbs.h"

namespace infertrace {
namespace {

int exit_status(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Usage:
      return kExitUsage;
    case ErrorKind::Busy:
      return kExitBusy;
    case ErrorKind::Denied:
      return kExitDenied;
    case ErrorKind::CommandNotRunnable:
      return kExitNotRunnable;
    case ErrorKind::CommandNotFound:
      return kExitNotFound;
    case ErrorKind::Failure:
      break;
  }
  return kExitFailure;
}

Result<int> run(std::vector<std::string> arguments) {
  const Result<> stdout_open = secure_standard_streams();
  const Options options = TRY(parse_options(std::move(arguments)));
  if (!stdout_open && options.output.empty()) {
    return fail(stdout_open.error());
  }
  if (options.is_live()) {
    return run_trace(options);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (options.verb == Verb::PrintText) {
    TRY(print_result(options.text));
    return 0;
  }
  const std::map<Verb, Result<int> (*)(const Options&)> verbs = {{Verb::List, run_list},
                                                                 {Verb::Doctor, run_doctor},
                                                                 {Verb::Summary, run_summary},
                                                                 {Verb::Report, run_report},
                                                                 {Verb::Diff, run_diff}};
  return verbs.at(options.verb)(options);
}

}  // namespace
}  // namespace infertrace

int main(int argc, char** argv) {
  try {
    const auto status = infertrace::run({argv + 1, argv + argc});
    if (status) {
      return *status;
    }
    infertrace::print_error(status.error());
    return infertrace::exit_status(status.error().kind);
  } catch (const std::exception& error) {
    infertrace::print_error({std::string("internal error: ") + error.what(), "please report this as a bug"});
    return infertrace::kExitFailure;
  }
}
