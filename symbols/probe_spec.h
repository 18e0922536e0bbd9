// A --probe option: LIBRARY:SYMBOL_GLOB.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "symbols/demangle.h"
#include "symbols/mapped_file.h"

namespace infertrace {

class ProbeSpec {
 public:
  static Result<ProbeSpec> parse(const std::string& text);

  const std::string& text() const { return text_; }
  const std::string& library() const { return library_; }

  // A path matches that file. A name matches a file's base name, with or without its versions and suffix.
  bool matches_file(const MappedFile& file) const;
  // Tries the symbol as it is, demangled, and demangled without its return type, parameters or template
  // arguments.
  bool matches_symbol(std::string_view symbol) const;

 private:
  std::string text_;
  std::string library_;
  std::string glob_;
  std::optional<FileId> file_;
};

}  // namespace infertrace
