#include <fmt/core.h>
#include <toml++/toml.h>

#include "base/files.h"
#include "base/toml_text.h"
#include "cli/raw_options.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxConfigBytes = 1U << 20;

Result<> add_value(const toml::node& node, Setting& setting) {
  std::optional<std::string> text = node.value_exact<std::string>();
  if (node.is_number()) {
    text = node.is_integer() ? std::to_string(node.value_or<std::int64_t>(0))
                             : fmt::format("{}", node.value_or(0.0));
  }
  if (!text || text->empty()) {
    return usage_error(
        fmt::format("{}: '{}' must be true, false, a number, a text that is not empty, or a list",
                    setting.place, setting.key),
        "write it as on the command line, such as listen = \"127.0.0.1:9863\"");
  }
  setting.arguments.push_back(fmt::format("--{}={}", setting.key, *text));
  return {};
}

Result<Setting> read_setting(Setting setting, const toml::node& node) {
  setting.is_flag = node.is_boolean();
  if (setting.is_flag) {
    setting.arguments.resize(node.value_or(false) ? 1 : 0, "--" + setting.key);
  } else if (const toml::array* list = node.as_array()) {
    for (const toml::node& each : *list) {
      TRY(add_value(each, setting));
    }
  } else {
    TRY(add_value(node, setting));
  }
  return setting;
}

}  // namespace

Result<std::vector<Setting>> read_config(const std::string& path) {
  const auto text = read_file(path, kMaxConfigBytes);
  if (!text) {
    return usage_error(text.error().message, "give --config a TOML file of options");
  }
  TRY(check_toml_text(*text, path));
  const auto place = [&](const toml::source_region& source) {
    return fmt::format("{}:{}", path, source.begin.line);
  };
  std::vector<Setting> settings;
  try {
    for (const auto& [key, node] : toml::parse(*text)) {
      settings.push_back(TRY(read_setting({std::string(key.str()), place(key.source())}, node)));
    }
  } catch (const toml::parse_error& error) {
    return usage_error(fmt::format("{}: {}", place(error.source()), error.description()),
                       "the file must be TOML, with each text in quotes");
  }
  return settings;
}

}  // namespace infertrace
