// Shorter forms of a C++ or Java function's signature.
#pragma once

#include <string>
#include <string_view>

namespace infertrace {

// "void ns::f<int>(int) const" gives "ns::f<int>". Text without a parameter list stays as it is.
std::string bare_name(std::string_view signature);

std::string without_abi_tags(std::string name);

// "ns::Box<int>::f<long>" gives "ns::Box::f".
std::string without_template_arguments(std::string_view name);

}  // namespace infertrace
