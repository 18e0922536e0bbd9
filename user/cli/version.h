// What --version prints. Its first line is "infertrace VERSION", and each other is "PART: STATE".
#pragma once

#include <string>

namespace infertrace {

// Has no final newline. It loads libcurl, so it must be called before there are threads.
std::string version_text();

}  // namespace infertrace
