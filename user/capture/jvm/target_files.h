// Files that the tracer puts where a JVM can see them. It acts as the JVM's own user there, so that a folder
// which the target controls gives the target nothing that it did not have.
#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "capture/proc.h"

namespace infertrace {

// Changes the effective ids of the calling thread alone, for its own lifetime.
class ActingAs {
 public:
  explicit ActingAs(const ProcessIdentity& identity);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

 private:
  uid_t uid_ = ::geteuid();
  gid_t gid_ = ::getegid();
};

// A new file in one of a process's temporary folders, removed again with this object.
class TargetFile {
 public:
  // The folder is one from which code may be mapped.
  static Result<TargetFile> create(pid_t pid, std::string_view suffix, std::string_view content);
  TargetFile(Fd folder, std::string path) : folder_(std::move(folder)), path_(std::move(path)) {}
  TargetFile(TargetFile&&) = default;
  ~TargetFile();

  // As the process sees it.
  const std::string& path() const { return path_; }

 private:
  Fd folder_;
  std::string path_;
};

}  // namespace infertrace
