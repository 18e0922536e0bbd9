// Speaks HotSpot's attach protocol, so the host needs no JDK. It works across mount and pid namespaces.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <string>

#include "base/result.h"

namespace infertrace {

struct AttachRequest {
  std::string command;
  std::array<std::string, 3> arguments;
};

// Asked every few milliseconds. The request fails once it returns false.
using KeepWaiting = std::function<bool()>;

// Whether a request could be made, as far as can be told without touching the JVM.
Result<> check_attachable(pid_t pid);

// Returns the JVM's reply. May be called from any thread. An error speaks of the JVM as "it".
Result<std::string> jvm_request(pid_t pid, const AttachRequest& request, const KeepWaiting& keep_waiting);

}  // namespace infertrace
