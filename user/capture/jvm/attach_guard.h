// A JVM opens its attach socket when it gets SIGQUIT. The same signal kills one that doesn't handle it, and
// makes one whose attach mechanism is off print all its threads.
#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace infertrace {

// Succeeds only on proof that the signal will do nothing else. The error is of kind Busy if the JVM may
// merely be starting.
Result<> check_may_signal(pid_t pid);

}  // namespace infertrace
