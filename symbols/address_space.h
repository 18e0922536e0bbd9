// The code files of one process, opened on demand and closed together.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/binary.h"
#include "symbols/mapped_file.h"

namespace infertrace {

struct Definition {
  Binary* binary = nullptr;
  const Symbol* symbol = nullptr;
};

class AddressSpace {
 public:
  explicit AddressSpace(std::vector<MappedFile> files) : files_(std::move(files)) {}

  const std::vector<MappedFile>& files() const { return files_; }
  const MappedFile* find(const FileId& id) const;
  Result<Binary*> binary(const MappedFile& file);

  // Every exported symbol of that name. Which one the loader binds depends on its search order.
  const std::vector<Definition>& exports(std::string_view name);

 private:
  std::vector<MappedFile> files_;
  std::map<FileId, Result<std::unique_ptr<Binary>>> binaries_;
  std::map<std::string, std::vector<Definition>, std::less<>> exports_;
};

}  // namespace infertrace
