#include "symbols/address_space.h"

#include <algorithm>

namespace infertrace {

const MappedFile* AddressSpace::find(const FileId& id) const {
  const auto found = std::ranges::find(files_, id, &MappedFile::id);
  return found == files_.end() ? nullptr : &*found;
}

Result<Binary*> AddressSpace::binary(const MappedFile& file) {
  auto found = binaries_.find(file.id);
  if (found == binaries_.end()) {
    found = binaries_.emplace(file.id, Binary::open(file)).first;
  }
  if (!found->second) {
    return fail(found->second.error());
  }
  return found->second->get();
}

const std::vector<Definition>& AddressSpace::exports(std::string_view name) {
  const auto [entry, is_new] = exports_.try_emplace(std::string(name));
  if (!is_new) {
    return entry->second;
  }
  const std::uint32_t digest = digest_of(name);
  for (const MappedFile& file : files_) {
    const auto opened = binary(file);
    if (!opened) {
      continue;
    }
    for (const Symbol& symbol : (*opened)->elf().symbols()) {
      if (symbol.exported && symbol.is_named(name, digest)) {
        entry->second.push_back({*opened, &symbol});
      }
    }
  }
  return entry->second;
}

}  // namespace infertrace
