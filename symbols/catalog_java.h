// Reads one [[java]] entry of a catalog file.
#pragma once

#include "symbols/catalog.h"
#include "symbols/toml_reader.h"

namespace infertrace {

Result<JavaMethod> parse_java_method(const toml::node& node);

}  // namespace infertrace
