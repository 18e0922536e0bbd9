#include "cli/off_switch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "capture/proc.h"

namespace infertrace {
namespace {

constexpr const char* kDisabledFile = "/etc/infertrace/disabled";

// sudo strips the variable from its child's environment, but still has it in its own.
bool disabled_by_variable() {
  if (opts_out(::getpid())) {
    return true;
  }
  for (auto parent = read_stat(::getppid()); parent && parent->name == "sudo";
       parent = read_stat(parent->parent)) {
    if (opts_out(parent->pid)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Result<> check_not_disabled() {
  struct stat status{};
  if (::lstat(kDisabledFile, &status) == 0) {
    return fail(std::string("tracing is disabled on this host, because ") + kDisabledFile + " exists",
                "ask whoever put that file there to remove it", ErrorKind::Denied);
  }
  if (disabled_by_variable()) {
    return fail("tracing is disabled, because INFERTRACE_DISABLE is set", "unset that variable",
                ErrorKind::Denied);
  }
  return {};
}

}  // namespace infertrace
