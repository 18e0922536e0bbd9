// What the CUPTI agent sends. A process may hold the agent of another release, so any change here needs a new
// IT_GPU_VERSION, which the agent exports in a symbol's name.
#pragma once

#include <linux/types.h>

#define IT_GPU_VERSION 1

enum {
  IT_GPU_RING_BYTES = 32 << 20,
  IT_GPU_BATCH_BYTES = 16 << 10,
  IT_GPU_SMALL_BATCH_BYTES = 1 << 10,
  IT_GPU_MAX_NAME = 4096,
  IT_GPU_TO_PAGEABLE = 1 << 8,
};

enum it_gpu_kind {
  IT_GPU_NAME,  // defines `name`: `bytes` of text follow, padded to a multiple of 8
  IT_GPU_KERNEL,
  IT_GPU_COPY,  // `detail` is a CUpti_ActivityMemcpyKind, plus IT_GPU_TO_PAGEABLE
  IT_GPU_MEMSET,
  IT_GPU_CALL,  // `detail` is 1 if it failed
  IT_GPU_WAIT,
  IT_GPU_ALLOCATION,  // `end_ns` is the address, and `stream` the context
  IT_GPU_RELEASE,
};

// Times are on CUPTI's clock.
struct it_gpu_item {
  __u16 kind;
  __u16 detail;
  __u32 correlation;
  __u64 start_ns;
  __u64 end_ns;
  __u64 name;  // an address in the target, which serves as a key
  __u64 bytes;
  __u32 place;  // a device or, for a call, a thread's id in the target's pid namespace
  __u32 stream;
};

enum it_gpu_state {
  IT_GPU_COLLECTING,
  IT_GPU_STOPPED,  // all that there was has been sent
  IT_GPU_NO_LIBRARY,
  IT_GPU_UNSUPPORTED,
  IT_GPU_REFUSED,  // `code` is a CUptiResult, as it is for the next
  IT_GPU_FATAL,
  IT_GPU_BACKLOG,  // CUPTI kept too many buffers
};

// Times are on the target's CLOCK_MONOTONIC.
struct it_gpu_status {
  __u32 state;
  __u32 code;
  __s64 started_ns;
  __s64 complete_ns;  // no buffer that CUPTI still holds was handed out before this
  __s64 sample_ns;
  __s64 cupti_sample_ns;  // the same instant on CUPTI's clock
  __u64 dropped;          // by CUPTI, since the last status
  __u32 from_the_start;   // collection began before the process could use a GPU
  char text[512];         // CUPTI's path, or why it could not be loaded
  __u32 version;          // CUPTI's
};

// `bytes` follow: a status if `records` is IT_GPU_STATUS, and else items.
struct it_gpu_header {
  __u32 bytes;
  __u32 records;  // the items that are not names
};

enum { IT_GPU_STATUS = 0x7fffffff };

// In the ring, this comes before the header.
struct it_gpu_sender {
  __s64 time_ns;
  __u32 pid;
  __u32 has_own_ids;  // it is in a pid namespace below the tracer's
};

// The key of the map from a thread's id in its own pid namespace to the one that the tracer sees.
struct it_own_thread {
  __u32 pid;
  __u32 own_tid;
};
