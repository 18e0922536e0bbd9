// Where results go: stdout, or the file that -o names, which is left as it is until begin().
#pragma once

#include <memory>

#include "base/fd.h"
#include "cli/options.h"

namespace infertrace {

class ResultFile {
 public:
  static Result<std::unique_ptr<ResultFile>> open(const std::string& path);
  ResultFile(std::string path, Fd out, bool created)
      : path_(std::move(path)), fd_(out.get()), out_(std::move(out)), created_(created) {}
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  // Removes a file that it made for results which never came.
  ~ResultFile();

  // Empties the file, and hands it over.
  Fd begin();

  // Good for as long as the file is open.
  TableStyle style(GroupBy by) const;
  bool is_terminal() const { return ::isatty(fd_) != 0; }
  Error error(int code) const;

 private:
  std::string path_;
  int fd_;
  Fd out_;
  bool created_;
};

std::unique_ptr<Format> make_format(OutputFormat format, bool with_calls, const TableStyle& style);
std::unique_ptr<Presenter> make_presenter(const Options& options, const TableStyle& style, Output& output);

// Prints the failures of --fail-if, and returns the exit status.
int report_failures(const std::vector<std::string>& failures);

}  // namespace infertrace
