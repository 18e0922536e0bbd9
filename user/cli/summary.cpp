#include "cli/console.h"
#include "cli/control_socket.h"
#include "cli/verbs.h"

namespace infertrace {

Result<int> run_summary(const Options& options) {
  const SummaryRequest request{options.format, options.grouping(), output_width(STDOUT_FILENO),
                               wants_colour(STDOUT_FILENO)};
  const std::string text = TRY(ask_session(options.lock_file, request));
  TRY(print_result(text));
  return 0;
}

}  // namespace infertrace
