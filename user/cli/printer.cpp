#include "cli/printer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/invoker.h"

namespace infertrace {

Result<std::unique_ptr<Printer>> Printer::open(const Options& options) {
  if (options.output.empty()) {
    return std::make_unique<Printer>(options, Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), false);
  }
  // Without O_NONBLOCK a FIFO with no reader would hang here, where signals cannot end it.
  constexpr int kFlags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  Fd out(::open(options.output.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  const bool created = static_cast<bool>(out);
  if (!created && errno == EEXIST) {
    out = Fd(::open(options.output.c_str(), kFlags | O_CREAT, 0666));
  }
  if (!out) {
    return fail(output_error(options.output, errno == ENXIO ? EPIPE : errno));
  }
  if (const auto user = sudo_invoker(); user && created && ::fchown(out.get(), user->uid, user->gid) != 0) {
    print_note("warning: " + options.output + " will belong to root: " + errno_text());
  }
  return std::make_unique<Printer>(options, std::move(out), created);
}

Printer::Printer(const Options& options, Fd out, bool created)
    : options_(options), out_(std::move(out)), created_(created) {
  const int fd = out_.get();
  format_ = options.format == OutputFormat::Json
                ? make_json_format()
                : make_table_format({[fd] { return output_width(fd); }, wants_colour(fd), options.by});
}

Printer::~Printer() {
  if (created_ && !queue_) {
    ::unlink(options_.output.c_str());
  }
}

void Printer::start(const Ready& ready) {
  struct stat status{};
  const bool is_file =
      !options_.output.empty() && ::fstat(out_.get(), &status) == 0 && S_ISREG(status.st_mode);
  if (is_file && ::ftruncate(out_.get(), 0) != 0) {
    print_note("warning: cannot empty " + options_.output + ": " + errno_text());
  }
  queue_ = std::make_unique<OutputQueue>(std::move(out_));
  queue_->write(format_->ready(ready));
}

bool Printer::call(const Call& call) {
  if (!options_.events) {
    return true;
  }
  if (queue_->full()) {
    return false;
  }
  queue_->write(format_->call(call));
  return true;
}

void Printer::summary(const Summary& summary) {
  // Each summary covers all before it, so one that a stalled reader misses loses nothing.
  if (summary.final || !queue_->full()) {
    queue_->write(format_->summary(summary));
  }
}

void Printer::warning(const Warning& warning) {
  print_note("warning: " + warning.message);
}

void Printer::hint(const Hint& hint) {
  print_note(hint.message);
}

Result<> Printer::finish(Signals& signals) {
  constexpr std::int64_t kPatienceNs = 500 * kMillisecond;
  for (std::uint64_t written = queue_->bytes_written(); !queue_->flush(kPatienceNs);) {
    signals.wait(0);
    if (std::exchange(written, queue_->bytes_written()) == queue_->bytes_written() &&
        signals.stop_requests() > 0) {
      return fail("gave up writing results, because nothing is reading them", "write to a file with -o FILE");
    }
  }
  if (failed()) {
    return fail(output_error(options_.output.empty() ? "stdout" : options_.output, queue_->error()));
  }
  return {};
}

}  // namespace infertrace
