#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "capture/bpf_tracer.h"
#include "capture/gpu/gpu_route.h"
#include "capture/jvm/attach_client.h"
#include "capture/kernel_features.h"
#include "capture/proc.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/off_switch.h"
#include "cli/session_lock.h"
#include "cli/survey.h"
#include "cli/verbs.h"
#include "sinks/json_line.h"

namespace infertrace {
namespace {

struct CheckResult {
  std::string check;
  std::string status;  // ok, note or fail
  std::string message;
  std::string fix;
};

class Checkup {
 public:
  template <typename T>
  bool expect(const char* check, const Result<T>& result, const std::string& if_fine) {
    if (result) {
      results_.push_back({check, "ok", if_fine});
    } else {
      results_.push_back({check, "fail", result.error().message, result.error().hint});
      status_ = std::max(status_, result.error().kind == ErrorKind::Denied ? kExitDenied : kExitFailure);
    }
    return result.has_value();
  }

  void note(const char* check, std::string message, std::string fix) {
    results_.push_back({check, "note", std::move(message), std::move(fix)});
  }

  Result<int> print(OutputFormat format) const {
    for (const CheckResult& each : results_) {
      if (format == OutputFormat::Json) {
        TRY(print_result(json_line("check", {{"check", each.check},
                                             {"status", each.status},
                                             {"message", each.message},
                                             {"fix", each.fix.empty() ? Json() : Json(each.fix)}})));
      } else {
        const std::string fix =
            each.fix.empty() ? "" : fmt::format("{:17}fix: {}\n", "", printable(each.fix));
        TRY(print_result(
            fmt::format("{:<5} {:<10} {}\n{}", each.status, each.check, printable(each.message), fix)));
      }
    }
    return status_;
  }

 private:
  std::vector<CheckResult> results_;
  int status_ = 0;
};

void check_programs(Checkup& checkup) {
  const auto tracer = BpfTracer::load({});
  if (checkup.expect("bpf", tracer, "the kernel accepts the programs") &&
      (*tracer)->attach_method() == AttachMethod::PerfEvent) {
    checkup.note("attach",
                 "using perf-event links, which are slow to remove, so --probe and --ops are limited",
                 "Linux 6.10 and later have uprobe_multi links");
  }
  if (!has_scheduler_totals()) {
    checkup.note("scheduler", "the kernel lacks the totals that say where a call's time went",
                 "boot a kernel built with CONFIG_SCHED_INFO=y and CONFIG_FAIR_GROUP_SCHED=y");
  }
}

void check_machine(const Options& options, Checkup& checkup) {
  checkup.expect("enabled", check_not_disabled(), "no off switch is set");
  checkup.expect("proc", check_proc(), "/proc matches this pid namespace");
  const bool privileged =
      checkup.expect("privileges", check_privileges(), "may load BPF and read other processes");
  const bool has_btf = checkup.expect("btf", check_btf(), "the kernel describes its types");
  checkup.expect("uprobes", check_uprobes(), "the kernel has uprobes");
  if (privileged &&
      checkup.expect("kernel", check_kernel_features(),
                     fmt::format("Linux {} has the BPF features that are needed", kernel_release())) &&
      has_btf) {
    check_programs(checkup);
  }
  if (const auto holder = describe_lock_holder(options.lock_file)) {
    checkup.note("lock", "another session holds the lock: " + *holder,
                 "end that session, or queue with --wait");
  }
}

void check_jvm(pid_t pid, const Options& options, Checkup& checkup) {
  Result<> attachable = check_attachable(pid);
  if (!attachable) {
    attachable.error().message =
        fmt::format("the JVM {} cannot be attached to, because {}", pid, attachable.error().message);
  }
  if (attachable || options.plan.java || options.plan.stacks) {
    checkup.expect("jvm", attachable, fmt::format("the JVM {} can be attached to", pid));
  } else {
    checkup.note("jvm", attachable.error().message + "; only --java and --stacks need that",
                 attachable.error().hint);
  }
}

// A process that names an agent is checked even without --gpu.
void check_gpu(const Options& options, const Survey& survey, Checkup& checkup) {
  for (const pid_t pid : options.follow_children ? with_descendants(options.pids) : options.pids) {
    auto injection = check_injection(pid);
    if (!injection) {
      injection.error().message =
          fmt::format("process {} gives no device times, because {}", pid, injection.error().message);
    }
    if (names_gpu_agent(pid)) {
      checkup.expect("gpu", injection,
                     fmt::format("process {} can reach the CUPTI agent, {}", pid, injection.value_or("")));
    } else if (std::ranges::count(survey.gpu_users, pid) > 0) {
      checkup.note("gpu", injection.error().message, injection.error().hint);
    }
  }
  if (options.plan.gpu != GpuDetail::Off && survey.gpu_users.empty()) {
    checkup.note("gpu", "the target has not loaded the CUDA driver (libcuda.so)", "check that it uses a GPU");
  }
}

Result<std::string> check_process(const Options& options, const Catalog& catalog, Checkup& checkup) {
  Planner planner(catalog, options.probes, options.plan);
  const Survey survey = TRY(survey_target(options, planner));
  std::set<std::string> found;
  for (const SurveyedFile& each : survey.files) {
    for (const Runtime* runtime : each.plan->runtimes) {
      found.insert(runtime->name);
    }
    if (each.plan->error || !std::ranges::all_of(each.plan->skipped, &SkippedFunction::expected)) {
      checkup.note("target", "not everything in " + each.file.path + " can be probed",
                   "`infertrace list` says why");
    }
  }
  for (const ProbeSpec& spec : planner.specs()) {
    checkup.expect("probe", planner.check_matched(spec), spec.text() + " matches");
  }
  for (const pid_t pid : survey.jvms) {
    check_jvm(pid, options, checkup);
  }
  check_gpu(options, survey, checkup);
  TRY(survey.check_useful(options));
  return found.empty() ? "has functions to probe" : "uses " + join({found.begin(), found.end()}, ", ");
}

}  // namespace

Result<int> run_doctor(const Options& options) {
  Checkup checkup;
  check_machine(options, checkup);
  const auto catalog = load_catalog(options.catalogs);
  std::vector<std::string> runtimes;
  for (const Runtime& runtime : catalog.value_or(Catalog())) {
    runtimes.push_back(runtime.name);
  }
  checkup.expect("catalog", catalog, "knows " + join(runtimes, ", "));
  if (!options.command.empty()) {
    const auto program = find_program(options.command.front());
    checkup.expect("target", program, "would run " + program.value_or(""));
    if (options.plan.gpu != GpuDetail::Off) {
      const auto agent = find_gpu_agent();
      checkup.expect("gpu", agent, "would give it the CUPTI agent, " + agent.value_or(""));
    }
  } else if ((!options.pids.empty() || options.is_system_wide()) && catalog) {
    const auto process = check_process(options, *catalog, checkup);
    checkup.expect("target", process, process.value_or(""));
  }
  return checkup.print(options.format);
}

}  // namespace infertrace
