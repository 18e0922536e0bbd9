// Each verb returns the exit status of a run that went as it should.
#pragma once

#include "cli/options.h"

namespace infertrace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kExitRuleFailed = 3;
constexpr int kExitBusy = 75;
constexpr int kExitDenied = 77;
constexpr int kExitNotRunnable = 126;
constexpr int kExitNotFound = 127;

Result<int> run_trace(const Options& options);
Result<int> run_list(const Options& options);
Result<int> run_doctor(const Options& options);
Result<int> run_summary(const Options& options);
Result<int> run_report(const Options& options);
Result<int> run_diff(const Options& options);

}  // namespace infertrace
