#include "symbols/mapped_file.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/files.h"

namespace infertrace {
namespace {

LayerResolver& layer_resolver() {
  static LayerResolver resolver;
  return resolver;
}

}  // namespace

void resolve_layers_with(LayerResolver resolve) {
  layer_resolver() = std::move(resolve);
}

std::optional<FileId> identify_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  const FileId id{status.st_dev, status.st_ino, status.st_size,
                  (status.st_mtim.tv_sec * kSecond) + status.st_mtim.tv_nsec};
  struct statfs system{};
  const bool is_layered =
      layer_resolver() && ::statfs(path.c_str(), &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_layered ? layer_resolver()(path, id) : id;
}

Result<Fd> open_mapped_file(const MappedFile& file) {
  Fd opened = TRY(open_regular_file(file.open_path));
  if (identify_file(opened.self_path()) != file.id) {
    return fail(file.path + " changed while it was being read", "try again");
  }
  return opened;
}

}  // namespace infertrace
