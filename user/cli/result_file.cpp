#include "cli/result_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cli/console.h"
#include "cli/invoker.h"
#include "cli/verbs.h"
#include "recording/recording_set.h"

namespace infertrace {

Result<std::unique_ptr<ResultFile>> ResultFile::open(const std::string& path) {
  if (path.empty()) {
    return std::make_unique<ResultFile>(path, Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), false);
  }
  if (run_id_of(path)) {
    return fail("-o would overwrite the recording " + path, "name another file", ErrorKind::Usage);
  }
  // Without O_NONBLOCK a FIFO with no reader would hang here, where signals cannot end it.
  constexpr int kFlags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  Fd out(::open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  const bool created = static_cast<bool>(out);
  if (!created && errno == EEXIST) {
    out = Fd(::open(path.c_str(), kFlags | O_CREAT, 0666));
  }
  if (!out) {
    return fail(output_error(path, errno == ENXIO ? EPIPE : errno));
  }
  if (const auto user = sudo_invoker(); user && created && ::fchown(out.get(), user->uid, user->gid) != 0) {
    print_note("warning: " + path + " will belong to root: " + errno_text());
  }
  return std::make_unique<ResultFile>(path, std::move(out), created);
}

ResultFile::~ResultFile() {
  if (created_ && out_) {
    ::unlink(path_.c_str());
  }
}

Fd ResultFile::begin() {
  struct stat status{};
  const bool is_file = !path_.empty() && ::fstat(fd_, &status) == 0 && S_ISREG(status.st_mode);
  if (is_file && ::ftruncate(fd_, 0) != 0) {
    print_note("warning: cannot empty " + path_ + ": " + errno_text());
  }
  return std::move(out_);
}

TableStyle ResultFile::style(GroupBy by) const {
  return {[fd = fd_] { return output_width(fd); }, wants_colour(fd_), by};
}

Error ResultFile::error(int code) const {
  return output_error(path_.empty() ? "stdout" : path_, code);
}

std::unique_ptr<Format> make_format(OutputFormat format, bool with_calls, const TableStyle& style) {
  switch (format) {
    case OutputFormat::Json:
      return make_json_format();
    case OutputFormat::Csv:
      return make_csv_format(with_calls);
    case OutputFormat::Html:
      return make_html_format();
    case OutputFormat::Perfetto:
      return make_perfetto_format();
    case OutputFormat::Table:
      break;
  }
  return make_table_format(style);
}

std::unique_ptr<Presenter> make_presenter(const Options& options, const TableStyle& style, Output& output) {
  const bool has_messages = options.format == OutputFormat::Table || options.format == OutputFormat::Json;
  return std::make_unique<Presenter>(PresentOptions{options.events, options.reset, !has_messages},
                                     make_format(options.format, options.events.enabled, style), output);
}

int report_failures(const std::vector<std::string>& failures) {
  std::ranges::for_each(failures, print_note);
  return failures.empty() ? 0 : kExitRuleFailed;
}

}  // namespace infertrace
