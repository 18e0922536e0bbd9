// Puts into words each way in which a summary's figures fall short, so that every output says the same.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace infertrace {

std::vector<Warning> caveats(const Summary& summary, const std::set<std::string>& probed);

}  // namespace infertrace
