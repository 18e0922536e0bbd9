#include "symbols/probe_spec.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/signature.h"
#include "base/text.h"

namespace infertrace {
namespace {

// Equality comes first, because C++ names hold brackets and stars of their own.
bool glob_matches(const std::string& glob, const std::string& text) {
  return glob == text || ::fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

}  // namespace

Result<ProbeSpec> ProbeSpec::parse(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == text.size() || text[colon + 1] == ':') {
    return fail(fmt::format("--probe '{}' does not name both a library and a symbol", text),
                "write LIBRARY:SYMBOL_GLOB, such as 'libfoo.so:encode_*' or 'server:Engine::step'",
                ErrorKind::Usage);
  }
  ProbeSpec spec;
  spec.text_ = text;
  spec.library_ = text.substr(0, colon);
  spec.glob_ = text.substr(colon + 1);
  if (spec.library_.find('/') != std::string::npos) {
    spec.file_ = identify_file(spec.library_);
  }
  return spec;
}

bool ProbeSpec::matches_file(const MappedFile& file) const {
  if (library_.find('/') != std::string::npos) {
    return file.id == file_ || glob_matches(library_, file.path);
  }
  const std::string name(base_name(file.path));
  return glob_matches(library_, name) || glob_matches(library_ + ".*", name);
}

bool ProbeSpec::matches_symbol(std::string_view symbol) const {
  if (glob_matches(glob_, std::string(symbol))) {
    return true;
  }
  const std::string signature = demangle(symbol);
  if (signature == symbol) {
    return false;
  }
  const std::string untagged = without_abi_tags(signature);
  const std::string name = bare_name(untagged);
  return std::ranges::any_of(std::array{signature, untagged, name, without_template_arguments(name)},
                             [&](const std::string& form) { return glob_matches(glob_, form); });
}

}  // namespace infertrace
