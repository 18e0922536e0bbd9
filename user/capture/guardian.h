// A small process that outlives the tracer just long enough to continue whatever the tracer was holding,
// so that not even SIGKILL leaves a COMMAND stopped.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

// The guardian acts when the returned descriptor closes. Call it before any thread is started.
Result<Fd> start_guardian(int holds_map);

}  // namespace infertrace
