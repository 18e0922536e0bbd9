// The user who called sudo, who should own the results and run COMMAND.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace infertrace {

struct Invoker {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;  // empty, like `home`, for a user with no account entry
  std::string home;
};

// Empty unless the tracer is root through sudo on behalf of someone else.
std::optional<Invoker> sudo_invoker();

}  // namespace infertrace
