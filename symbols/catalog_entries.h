// Reads the entries of a catalog file, each kind in a source file of its own.
#pragma once

#include "symbols/catalog.h"
#include "symbols/toml_reader.h"

namespace infertrace {

Result<Probe> parse_probe(const toml::node& node, const Runtime& runtime);
Result<FunctionTable> parse_table(const toml::node& node);
Result<JavaMethod> parse_java_method(const toml::node& node);
Result<PythonRules> parse_python_rules(const toml::node& node);

// The keys `entry`, `exit` and `shape`. Each moment allows only the fields that are listed for it.
Result<Reads> parse_reads(const TomlReader& reader, const std::vector<std::string>& at_entry,
                          const std::vector<std::string>& at_exit);

}  // namespace infertrace
