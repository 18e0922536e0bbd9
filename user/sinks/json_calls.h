// The JSON for single calls, and for what explains a row's times.
#pragma once

#include "analysis/summary.h"
#include "sinks/json_line.h"

namespace infertrace {

// Without the braces. It is written straight out, since building a document for each call is too slow.
std::string call_members(const Call& call);
// time_ns, scheduling, tail, slowest and running.
Json explanation_json(const Stats& stats);
Json tokens_json(const TokenStats& tokens);

}  // namespace infertrace
