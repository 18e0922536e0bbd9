// Catches what the TOML library would crash on, or would explain badly, before it sees a file.
#pragma once

#include <string_view>

#include "base/result.h"

namespace infertrace {

// `origin` names the text in errors.
Result<> check_toml_text(std::string_view text, std::string_view origin);

}  // namespace infertrace
