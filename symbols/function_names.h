// Names the function at an offset into a file, for stacks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbols/binary.h"

namespace infertrace {

class FunctionNames {
 public:
  // Empty where no symbol covers the offset: the nearest one would be a wrong name.
  std::optional<std::string> name_at(const MappedFile& file, std::uint64_t offset);

 private:
  struct Index {
    std::unique_ptr<Binary> binary;        // null if the file cannot be read
    std::vector<const Symbol*> functions;  // by address
  };

  const Index& index_of(const MappedFile& file);

  std::map<FileId, Index> indices_;
};

}  // namespace infertrace
