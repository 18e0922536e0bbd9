// A CUDA driver whose calls succeed, which the real one's do only on a GPU.
#include <unistd.h>

#define SUCCEED(name, microseconds) \
  int name(void) {                  \
    return usleep(microseconds);    \
  }

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names
SUCCEED(cuDevicePrimaryCtxRetain, 1)
SUCCEED(cuLaunchKernel, 2)
SUCCEED(cuGraphLaunch, 3)
SUCCEED(cuMemcpyHtoDAsync_v2, 4)
SUCCEED(cuMemcpyDtoH_v2, 5)
SUCCEED(cuMemAlloc_v2, 6)
SUCCEED(cuMemFree_v2, 7)
SUCCEED(cuStreamSynchronize, 2000)
// NOLINTEND(readability-identifier-naming)
