// The file that a recording goes to, and its rotation. An existing one is left alone until start().
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

struct RecordingTarget {
  static constexpr unsigned kFiles = 4;  // that share `max_bytes`

  std::string path;
  std::optional<std::uint64_t> max_bytes;
  uid_t uid = -1;  // of the files' owner; -1 leaves it
  gid_t gid = -1;
};

class RecordingFile {
 public:
  explicit RecordingFile(RecordingTarget target) : target_(std::move(target)) {}
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  ~RecordingFile();

  // Makes a new file under another name, or opens a pipe or a device.
  Result<> prepare();
  // Gives it its name. The recording that it replaces takes its rotated files with it.
  Result<> start();

  bool has_room_for(std::size_t bytes) const;
  // FILE becomes FILE.1, FILE.1 becomes FILE.2, and the oldest goes.
  Result<> rotate();
  // On failure a regular file ends with its last whole frame.
  Result<> append(std::string_view frame);

 private:
  std::string name_at(unsigned age) const;
  tl::unexpected<Error> failure(int code) const;

  RecordingTarget target_;
  Fd file_;
  std::string temporary_;  // empty once it has its name
  std::uint64_t size_ = 0;
};

}  // namespace infertrace
