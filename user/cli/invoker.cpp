#include "cli/invoker.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/text.h"

namespace infertrace {
namespace {

std::optional<unsigned> id_from(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_integer<unsigned>(text) : std::nullopt;
}

}  // namespace

std::optional<Invoker> sudo_invoker() {
  const auto uid = id_from("SUDO_UID");
  const auto gid = id_from("SUDO_GID");
  if (::geteuid() != 0 || !uid || !gid || *uid == 0) {
    return std::nullopt;
  }
  Invoker invoker{.uid = *uid, .gid = *gid, .groups = {*gid}};
  if (const passwd* account = ::getpwuid(*uid)) {
    invoker.name = account->pw_name;
    invoker.home = account->pw_dir;
    int count = NGROUPS_MAX;
    invoker.groups.resize(count);
    ::getgrouplist(invoker.name.c_str(), *gid, invoker.groups.data(), &count);
    invoker.groups.resize(count);
  }
  return invoker;
}

}  // namespace infertrace
