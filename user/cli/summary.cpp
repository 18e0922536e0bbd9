#include "capture/proc.h"
#include "cli/console.h"
#include "cli/control_socket.h"
#include "cli/verbs.h"

namespace infertrace {

Result<int> run_summary(const Options& options) {
  const std::vector<pid_t> pids = with_descendants(options.pids);
  SummaryRequest request{options.format,
                         options.grouping(),
                         output_width(STDOUT_FILENO),
                         wants_colour(STDOUT_FILENO),
                         {pids.begin(), pids.end()}};
  request.pids.insert(options.pids.begin(), options.pids.end());
  const std::string text = TRY(ask_session(options.lock_file, request));
  TRY(print_result(text));
  return 0;
}

}  // namespace infertrace
