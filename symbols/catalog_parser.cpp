#include "base/toml_text.h"
#include "symbols/catalog_entries.h"

namespace infertrace {
namespace {

const Choices<NameReader> kReaders = {{"first_string", NameReader::FirstString},
                                      {"ggml_mapping", NameReader::GgmlMapping},
                                      {"gguf_argument", NameReader::GgufArgument},
                                      {"mapped_tensor", NameReader::MappedTensor}};

Result<> parse_native(const TomlReader& reader, Runtime& runtime) {
  const toml::node* libraries_node = TRY(reader.node("libraries"));
  const auto libraries = TRY(TomlReader::open(*libraries_node));
  for (const auto& [name, symbols] : libraries.table()) {
    runtime.libraries[std::string(name.str())] = TRY(libraries.texts(name.str()));
  }
  if (reader.has("tables")) {
    const auto tables = TRY(TomlReader::open(*reader.table().get("tables")));
    for (const auto& [name, table] : tables.table()) {
      runtime.tables[std::string(name.str())] = TRY(parse_table(table));
    }
  }
  if (reader.has("python")) {
    runtime.python = TRY(parse_python_rules(*reader.table().get("python")));
  }
  if (reader.has("python") && !reader.has("probe")) {
    return {};
  }
  for (const toml::node& probe : *TRY(reader.list("probe"))) {
    runtime.probes.push_back(TRY(parse_probe(probe, runtime)));
  }
  return {};
}

Result<Runtime> parse_document(const toml::table& document) {
  const auto reader =
      TRY(TomlReader::open(document, {"name", "placeholder", "tested_versions", "name_readers", "libraries",
                                      "tables", "probe", "java", "python"}));
  Runtime runtime;
  runtime.name = TRY(reader.text("name"));
  runtime.placeholder = reader.has("placeholder") ? TRY(reader.text("placeholder")) : "model";
  if (reader.has("tested_versions")) {
    runtime.tested_versions = TRY(reader.texts("tested_versions"));
  }
  if (reader.has("name_readers")) {
    runtime.name_readers = TRY(reader.choice_list("name_readers", kReaders));
  }
  if (reader.has("java")) {
    for (const toml::node& method : *TRY(reader.list("java"))) {
      runtime.java_methods.push_back(TRY(parse_java_method(method)));
    }
  }
  if (!reader.has("java") || reader.has("libraries") || reader.has("probe") || reader.has("python")) {
    TRY(parse_native(reader, runtime));
  }
  return runtime;
}

}  // namespace

Result<Runtime> parse_runtime(std::string_view text, const std::string& origin) {
  TRY(check_toml_text(text, origin));
  try {
    return parse_document(toml::parse(text, origin));
  } catch (const toml::parse_error& error) {
    return catalog_error(error.source(), error.description());
  }
}

}  // namespace infertrace
