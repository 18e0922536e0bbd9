#include "symbols/catalog.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "builtin_runtimes.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxCatalogBytes = 1U << 20;

Result<std::vector<std::string>> catalog_files(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    return std::vector{path};
  }
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".toml") {
      files.push_back(entry.path());
    }
  }
  if (files.empty()) {
    return fail("the folder " + path + " holds no readable .toml file", "check the path given to --catalog");
  }
  std::ranges::sort(files);
  return files;
}

Result<> add(Catalog& catalog, std::string_view text, const std::string& origin) {
  Runtime runtime = TRY(parse_runtime(text, origin));
  std::erase_if(catalog, [&](const Runtime& other) { return other.name == runtime.name; });
  catalog.push_back(std::move(runtime));
  return {};
}

}  // namespace

Result<Catalog> load_catalog(const std::vector<std::string>& paths) {
  Catalog catalog;
  for (const auto& [name, text] : kBuiltinRuntimes) {
    TRY(add(catalog, text, name));
  }
  for (const std::string& path : paths) {
    for (const std::string& file : TRY(catalog_files(path))) {
      const std::string text = TRY(read_file(file, kMaxCatalogBytes));
      TRY(add(catalog, text, file));
    }
  }
  return catalog;
}

}  // namespace infertrace
