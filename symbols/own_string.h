// Finds the string constant by which a function calls itself, such as "aten::add".
#pragma once

#include <optional>
#include <string>

#include "symbols/binary.h"

namespace infertrace {

// The one constant that starts with `prefix` and that the function uses. A compiler may have moved that use
// into a cold part or a small helper, so those are searched if the function itself has none.
std::optional<std::string> find_own_string(Binary& binary, AddressRange function, const std::string& prefix);

}  // namespace infertrace
