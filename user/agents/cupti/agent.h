// The parts of the CUPTI agent, which the CUDA driver loads into a target.
//
// CUPTI calls back on any thread. The callbacks take no lock, and in a forked child they do nothing.
#pragma once

#include <cupti.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "bpf/gpu_abi.h"

// The agent loads into containers with an older glibc than it was built against.
#if defined(__x86_64__)
#define USE_OLD_VERSION(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5")
#else
#define USE_OLD_VERSION(name) __asm__(".symver " #name ", " #name "@GLIBC_2.17")
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MILLISECOND = 1000000, SECOND = 1000000000 };

static inline int64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ((int64_t)now.tv_sec * SECOND) + now.tv_nsec;
}

// ---- agent.c ----

bool is_forked_child(void);
void infertrace_cupti_marker(const struct it_gpu_header* batch);

// ---- library.c ----

#define CUPTI_FUNCTIONS(each)                                                                       \
  each(cuptiGetVersion) each(cuptiGetTimestamp) each(cuptiGetCallbackName) each(cuptiSubscribe)     \
      each(cuptiUnsubscribe) each(cuptiEnableCallback) each(cuptiSetThreadIdType)                   \
          each(cuptiActivityRegisterCallbacks) each(cuptiActivityEnable) each(cuptiActivityDisable) \
              each(cuptiActivityFlushAll) each(cuptiActivityGetNextRecord)                          \
                  each(cuptiActivityGetNumDroppedRecords)

// These two are null before CUPTI 12.5.
#define NEWER_CUPTI_FUNCTIONS(each) each(cuptiActivityEnableRuntimeApi) each(cuptiActivityEnableDriverApi)

#define DECLARE_POINTER(name) __typeof__(&name) name;  // NOLINT(bugprone-macro-parentheses)
extern struct Cupti {
  CUPTI_FUNCTIONS(DECLARE_POINTER)
  NEWER_CUPTI_FUNCTIONS(DECLARE_POINTER)
} cupti;

// Fills in `cupti`, and puts its path or the reason for a failure into `status`.
bool load_cupti(struct it_gpu_status* status);

// ---- batches.c ----

enum { NAME_SLOTS = 2048 };

// The room in which one of CUPTI's buffers is turned into batches.
struct Batcher {
  struct it_gpu_header header;
  char items[IT_GPU_BATCH_BYTES - sizeof(struct it_gpu_header)];
  const char* sent_names[NAME_SLOTS];
};

// Returns false if the buffer ended in a record that could not be read.
bool send_records(struct Batcher* batcher, uint8_t* records, size_t size);
void send_status(const struct it_gpu_status* status);

// ---- buffers.c ----

void prepare_buffers(void);
void release_buffers(void);
void request_buffer(uint8_t** records, size_t* size, size_t* most_records);
void complete_buffer(CUcontext context, uint32_t stream, uint8_t* records, size_t size, size_t used);
// When the oldest buffer that CUPTI holds was handed out, if that is before `limit_ns`.
int64_t oldest_buffer_ns(int64_t limit_ns);
bool has_too_many_buffers(void);
uint64_t take_dropped_records(void);

// ---- collection.c: one thread at a time calls these, and each sends a status ----

void start_collecting(bool from_the_start);
void continue_collecting(void);
void stop_collecting(void);
