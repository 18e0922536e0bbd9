#include "symbols/catalog.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "builtin_runtimes.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxCatalogBytes = 1U << 20;
constexpr const char* kSystemFolder = "/etc/infertrace/catalog";

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".toml") {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

Result<std::vector<std::string>> catalog_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files = files_in(kSystemFolder);
  for (const std::string& path : paths) {
    std::error_code error;
    const auto found = std::filesystem::is_directory(path, error) ? files_in(path) : std::vector{path};
    if (found.empty()) {
      return fail("the folder " + path + " holds no readable .toml file",
                  "check the path given to --catalog");
    }
    files.insert(files.end(), found.begin(), found.end());
  }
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
  for (const std::string& file : TRY(catalog_files(paths))) {
    const std::string text = TRY(read_file(file, kMaxCatalogBytes));
    TRY(add(catalog, text, file));
  }
  return catalog;
}

}  // namespace infertrace
