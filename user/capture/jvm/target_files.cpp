#include "capture/jvm/target_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace infertrace {

// The C library's wrappers would change every thread.
ActingAs::ActingAs(const ProcessIdentity& identity) {
  ::syscall(SYS_setresgid, -1, identity.gid, -1);
  ::syscall(SYS_setresuid, -1, identity.uid, -1);
}

ActingAs::~ActingAs() {
  const int error = errno;
  ::syscall(SYS_setresuid, -1, uid_, -1);
  ::syscall(SYS_setresgid, -1, gid_, -1);
  errno = error;
}

Result<TargetFile> TargetFile::create(pid_t pid, std::string_view suffix, std::string_view content) {
  const std::string name = fmt::format("infertrace-{}{}", monotonic_ns(), suffix);
  const auto identity = read_identity(pid);
  for (const char* path : {"/tmp", "/var/tmp", "/dev/shm"}) {
    Fd folder = open_in_root(pid, path, O_PATH | O_DIRECTORY);
    struct statvfs mount{};
    if (!identity || !folder || ::fstatvfs(folder.get(), &mount) != 0 || (mount.f_flag & ST_NOEXEC) != 0) {
      continue;
    }
    const ActingAs user(*identity);
    const Fd file(::openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
    if (!file) {
      continue;
    }
    TargetFile made(std::move(folder), fmt::format("{}/{}", path, name));
    if (write_all(file.get(), content)) {
      return made;
    }
  }
  return fail("none of its /tmp, /var/tmp and /dev/shm is both writable and mounted without noexec",
              "give it such a folder");
}

TargetFile::~TargetFile() {
  if (folder_) {
    ::unlinkat(folder_.get(), std::string(base_name(path_)).c_str(), 0);
  }
}

}  // namespace infertrace
