// Demangles untrusted names. A name can refer to its own parts, so that a short one stands for terabytes.
#pragma once

#include <string>
#include <string_view>

namespace infertrace {

// Returns a name that isn't mangled, or is too long in either form, as it is.
std::string demangle(std::string_view symbol);

}  // namespace infertrace
