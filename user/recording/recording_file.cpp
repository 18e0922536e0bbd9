#include "recording/recording_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "recording/recording_set.h"

namespace infertrace {

RecordingFile::~RecordingFile() {
  if (!temporary_.empty()) {
    ::unlink(temporary_.c_str());
  }
}

tl::unexpected<Error> RecordingFile::failure(int code) const {
  return fail(fmt::format("cannot write the recording {}: {}", target_.path, errno_text(code)),
              "give -w a file in a folder that exists and has room; --max-size bounds what it takes");
}

Result<> RecordingFile::prepare() {
  struct stat status{};
  if (::stat(target_.path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    if (target_.max_bytes) {
      return fail(target_.path + " is not a regular file, and cannot be rotated", "leave out --max-size",
                  ErrorKind::Usage);
    }
    // Without O_NONBLOCK a FIFO with no reader would hang here.
    file_ = Fd(::open(target_.path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    return file_ ? Result<>() : failure(errno == ENXIO ? EPIPE : errno);
  }
  // Root should neither replace a link nor be led by one.
  if (::lstat(target_.path.c_str(), &status) == 0 && S_ISLNK(status.st_mode)) {
    return fail(target_.path + " is a symbolic link", "give -w the file itself");
  }
  std::string name = target_.path + ".new-XXXXXX";
  file_ = Fd(::mkostemp(name.data(), O_CLOEXEC));
  if (!file_) {
    return failure(errno);
  }
  temporary_ = name;
  size_ = 0;
  // Some file systems have no owners, which is no reason to do without the recording.
  std::ignore = ::fchown(file_.get(), target_.uid, target_.gid);
  return {};
}

std::string RecordingFile::name_at(unsigned age) const {
  return age == 0 ? target_.path : fmt::format("{}.{}", target_.path, age);
}

Result<> RecordingFile::start() {
  const auto replaced_run = temporary_.empty() ? std::nullopt : run_id_of(target_.path);
  if (!temporary_.empty() && ::rename(temporary_.c_str(), target_.path.c_str()) != 0) {
    return failure(errno);
  }
  temporary_.clear();
  for (unsigned age = 1; replaced_run && age < RecordingTarget::kFiles; ++age) {
    if (run_id_of(name_at(age)) == replaced_run) {
      ::unlink(name_at(age).c_str());
    }
  }
  return {};
}

bool RecordingFile::has_room_for(std::size_t bytes) const {
  return !target_.max_bytes || size_ == 0 || size_ + bytes <= *target_.max_bytes / RecordingTarget::kFiles;
}

Result<> RecordingFile::rotate() {
  for (unsigned age = RecordingTarget::kFiles - 1; age > 0; --age) {
    if (::rename(name_at(age - 1).c_str(), name_at(age).c_str()) != 0 && errno != ENOENT) {
      return failure(errno);
    }
  }
  TRY(prepare());
  return start();
}

Result<> RecordingFile::append(std::string_view frame) {
  if (!write_all(file_.get(), frame)) {
    const int code = errno;
    std::ignore = ::ftruncate(file_.get(), static_cast<off_t>(size_));
    return failure(code);
  }
  size_ += frame.size();
  return {};
}

}  // namespace infertrace
