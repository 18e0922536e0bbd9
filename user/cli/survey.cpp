#include "cli/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "capture/fleet/cgroups.h"
#include "capture/proc.h"
#include "cli/command.h"
#include "symbols/process_maps.h"

namespace infertrace {
namespace {

Result<Survey> survey_file(const std::string& path, Planner& planner) {
  const Fd opened = TRY(open_regular_file(path));
  const MappedFile file{.id = identify_file(opened.self_path()).value_or(FileId{}),
                        .path = path,
                        .open_path = opened.self_path()};
  AddressSpace space({file});
  const auto plan = planner.plan(space, file);
  if (plan->error) {
    return fail(*plan->error);
  }
  return Survey{.files = {{file, plan, {}}}};
}

Result<> add_process(pid_t pid, Planner& planner, Survey& survey) {
  const pid_t thread = live_thread(pid).value_or(pid);
  if (opts_out(thread)) {
    survey.opted_out.push_back(pid);
    return {};
  }
  auto files = mapped_code_files(thread);
  if (!files) {
    return live_thread(pid) ? fail(files.error()) : Result<>();
  }
  AddressSpace space(std::move(*files));
  const bool needs_python = std::ranges::any_of(
      space.files(), [&](const MappedFile& file) { return planner.plan(space, file)->needs_python(); });
  for (const MappedFile& file : space.files()) {
    const auto plan = planner.plan(space, file);
    if (plan->is_jvm) {
      survey.jvms.push_back(pid);
    }
    if (plan->is_gpu_driver()) {
      survey.gpu_users.push_back(pid);
    }
    if (!plan->serves_user() && !(needs_python && plan->is_python) && plan->skipped.empty() && !plan->error) {
      continue;
    }
    auto known =
        std::ranges::find(survey.files, file.id, [](const SurveyedFile& each) { return each.file.id; });
    (known != survey.files.end() ? *known : survey.files.emplace_back(file, plan)).pids.push_back(pid);
  }
  return {};
}

Result<Survey> survey_system(const Options& options, Planner& planner) {
  const auto cgroup = options.all ? std::nullopt : std::optional(TRY(Cgroup::find(options.cgroup)));
  Survey survey;
  for (const pid_t pid : all_processes()) {
    if (!cgroup || cgroup->contains(pid)) {
      TRY(add_process(pid, planner, survey));
    }
  }
  return survey;
}

}  // namespace

Result<Survey> survey_target(const Options& options, Planner& planner) {
  if (options.is_system_wide()) {
    return survey_system(options, planner);
  }
  if (options.pids.empty()) {
    return survey_file(options.command.empty() ? options.file : TRY(find_program(options.command.front())),
                       planner);
  }
  for (const pid_t pid : options.pids) {
    TRY(check_target(pid));
  }
  Survey survey;
  for (const pid_t pid : options.follow_children ? with_descendants(options.pids) : options.pids) {
    TRY(add_process(pid, planner, survey));
  }
  return survey;
}

Result<> Survey::check_useful(const Options& options) const {
  if (std::ranges::any_of(files, [](const SurveyedFile& each) { return each.plan->serves_user(); }) ||
      (options.plan.java && !jvms.empty())) {
    return {};
  }
  if (!opted_out.empty() && !options.is_system_wide()) {
    return fail(opted_out_error(opted_out.front()));
  }
  if (!options.command.empty()) {
    return fail(fmt::format("{} itself holds no known runtime, and its libraries are known only once it runs",
                            options.command.front()),
                "start it and use -p PID, or name the runtime's library: infertrace list FILE");
  }
  return fail(fmt::format("nothing would be probed: {} no known runtime{}",
                          !options.file.empty() ? options.file + " holds" : "the target has loaded",
                          options.probes.empty() ? "" : ", and --probe gives no function"),
              "check the target; --probe LIBRARY:SYMBOL times any function, and --catalog adds runtimes");
}

}  // namespace infertrace
