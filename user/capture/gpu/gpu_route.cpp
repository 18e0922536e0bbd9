#include "capture/gpu/gpu_route.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "capture/proc.h"
#include "symbols/isa.h"

namespace infertrace {
namespace {

constexpr std::string_view kAgentStem = "libinfertrace-cupti";

std::string how_to_inject() {
  const auto agent = find_gpu_agent();
  return agent ? fmt::format("start it with {}={}, or with `infertrace --gpu -- COMMAND`", kInjectionVariable,
                             *agent)
               : agent.error().message;
}

std::optional<std::string> why_unloadable(pid_t pid, const Fd& place) {
  const auto file = open_regular_file(place.self_path());
  Elf64_Ehdr header{};
  struct stat status{};
  if (!file || ::read(file->get(), &header, sizeof header) != sizeof header ||
      ::fstat(file->get(), &status) != 0 || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_machine != (kHostArch == Arch::X8664 ? EM_X86_64 : EM_AARCH64)) {
    return "is no library for this machine";
  }
  const uid_t user = read_identity(pid).value_or(ProcessIdentity()).uid;
  const bool is_private = (status.st_mode & (S_IRGRP | S_IROTH)) == 0 && user != 0 && user != status.st_uid;
  return is_private ? std::optional("its user cannot read") : std::nullopt;
}

}  // namespace

Result<std::string> find_gpu_agent() {
  if (auto path = find_own_library(fmt::format("{}.so", kAgentStem))) {
    return *path;
  }
  return fail("this build of infertrace has no CUPTI agent (libinfertrace-cupti.so), which device times need",
              "build it with tools/dev build, and keep that file beside the program");
}

bool names_gpu_agent(pid_t pid) {
  return base_name(read_variable(pid, kInjectionVariable).value_or("")).starts_with(kAgentStem);
}

Result<std::string> check_injection(pid_t pid) {
  std::string path = read_variable(pid, kInjectionVariable).value_or("");
  if (path.empty()) {
    return fail("it was started without the CUPTI agent", how_to_inject());
  }
  if (!names_gpu_agent(pid)) {
    return fail(fmt::format("its {} names another tool, {}", kInjectionVariable, path),
                "end that tool, and " + how_to_inject());
  }
  if (!path.starts_with('/') || !open_in_root(pid, path, O_PATH)) {
    return fail(fmt::format("its {} is {}, which is not the full path of a file within its root",
                            kInjectionVariable, path),
                "put the agent there, in its container if it has one, and restart it");
  }
  if (const auto problem = why_unloadable(pid, open_in_root(pid, path, O_PATH))) {
    return fail(fmt::format("its {} is {}, which {}", kInjectionVariable, path, *problem),
                "put a readable copy of the agent there, and restart it");
  }
  return path;
}

void GpuRoutes::choose(pid_t pid, pid_t thread, GpuRoute& route) {
  if (!route.has_driver) {
    return;
  }
  saw_driver_ = true;
  std::optional<Error> problem;
  if (route.agent_failed) {
    problem = {"its agent failed"};
  } else if (route.agent == GpuAgentCopy::OtherVersion) {
    problem = {"it holds the agent of another version of infertrace",
               "use that version, or " + how_to_inject()};
  } else if (route.agent == GpuAgentCopy::None) {
    const auto injection = check_injection(thread);
    problem = injection ? std::nullopt : std::optional(injection.error());
  }
  if (problem && !route.probes_driver && !route.agent_failed) {
    sink_.accept(
        Warning{"gpu_no_agent",
                fmt::format("only the CUDA calls of process {} are seen, because {}; for device times, {}",
                            pid, problem->message, problem->hint)});
  }
  route.probes_driver = problem.has_value();
  found_a_way_ |= route.probes_driver || route.agent == GpuAgentCopy::Usable;
}

void GpuRoutes::finish() {
  if (!found_a_way_) {
    sink_.accept(Warning{
        "gpu_unused",
        saw_driver_
            ? "--gpu saw nothing, because no process loaded the CUPTI agent: none has initialised CUDA, or "
              "its user cannot read the agent's file"
            : "--gpu saw nothing, because no traced process has loaded the CUDA driver (libcuda.so)"});
  }
}

}  // namespace infertrace
