// Finds functions in a stripped file by the string constants that they use.
#pragma once

#include <map>
#include <set>
#include <string>

#include "symbols/binary.h"

namespace infertrace {

using StringUsers = std::map<std::string, std::set<AddressRange>>;

// A use in a cold part counts for the function that the part was split from. The code is scanned at most
// twice, however many strings there are.
StringUsers find_string_users(Binary& binary, const std::set<std::string>& strings);

}  // namespace infertrace
