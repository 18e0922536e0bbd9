// What a trace of the target would probe, worked out without BPF and without touching the target.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/options.h"
#include "symbols/planner.h"

namespace infertrace {

struct SurveyedFile {
  MappedFile file;
  std::shared_ptr<const FilePlan> plan;
  std::vector<pid_t> pids;
};

struct Survey {
  std::vector<SurveyedFile> files;  // those that hold something to probe, or that cannot be read
  std::vector<pid_t> opted_out;
  std::vector<pid_t> jvms;
  std::vector<pid_t> gpu_users;  // found only with --gpu

  // Fails, with the reason and what to try, if no call would be seen.
  Result<> check_useful(const Options& options) const;
};

// Of a COMMAND only the program's own file is looked at, since it is not started.
Result<Survey> survey_target(const Options& options, Planner& planner);

}  // namespace infertrace
