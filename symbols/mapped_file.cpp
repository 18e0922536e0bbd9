#include "symbols/mapped_file.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"

namespace infertrace {

std::optional<FileId> identify_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return FileId{status.st_dev, status.st_ino, status.st_size,
                (status.st_mtim.tv_sec * kSecond) + status.st_mtim.tv_nsec};
}

Result<Fd> open_mapped_file(const MappedFile& file) {
  Fd opened = TRY(open_regular_file(file.open_path));
  if (identify_file(opened.self_path()) != file.id) {
    return fail(file.path + " changed while it was being read", "try again");
  }
  return opened;
}

}  // namespace infertrace
