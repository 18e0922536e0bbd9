// Turns CUPTI's records into the tracer's. Their sizes differ between CUPTI's versions, but the fields that
// are read here have never moved.
#include <string.h>

#include "agent.h"

static void flush(struct Batcher* batcher) {
  if (batcher->header.bytes > 0) {
    infertrace_cupti_marker(&batcher->header);
  }
  batcher->header = (struct it_gpu_header){0};
}

static void append(struct Batcher* batcher, struct it_gpu_item item, const char* text) {
  const size_t text_bytes = text ? item.bytes : 0;
  const size_t size = sizeof item + ((text_bytes + 7) & ~(size_t)7);
  if (batcher->header.bytes + size > sizeof batcher->items) {
    flush(batcher);
  }
  char* end = batcher->items + batcher->header.bytes;
  memcpy(end, &item, sizeof item);
  if (text) {
    memcpy(end + sizeof item, text, text_bytes);
  }
  batcher->header.bytes += size;
  batcher->header.records += text ? 0 : 1;
}

// Each buffer repeats the names that it uses, so a tracer can join at any time and survive a lost batch.
static __u64 define_name(struct Batcher* batcher, const char* name) {
  const uintptr_t key = (uintptr_t)name;
  const char** slot = &batcher->sent_names[((key * 0x9e3779b97f4a7c15) >> 32) % NAME_SLOTS];
  if (name && *slot != name) {
    *slot = name;
    append(batcher,
           (struct it_gpu_item){.kind = IT_GPU_NAME, .name = key, .bytes = strnlen(name, IT_GPU_MAX_NAME)},
           name);
  }
  return key;
}

#define TIMES(record) \
  .correlation = (record)->correlationId, .start_ns = (record)->start, .end_ns = (record)->end
#define ON_DEVICE(record) TIMES(record), .place = (record)->deviceId, .stream = (record)->streamId

static struct it_gpu_item convert_call(struct Batcher* batcher, const CUpti_ActivityAPI* call) {
  const char* name = NULL;
  cupti.cuptiGetCallbackName(
      call->kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API,
      call->cbid, &name);
  return (struct it_gpu_item){IT_GPU_CALL, .detail = call->returnValue != 0, TIMES(call),
                              .name = define_name(batcher, name), .place = call->threadId};
}

static bool convert_memory(const CUpti_ActivityMemory4* memory, struct it_gpu_item* item) {
  const bool is_release = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  *item = (struct it_gpu_item){is_release ? IT_GPU_RELEASE : IT_GPU_ALLOCATION,
                               .correlation = memory->correlationId,
                               .start_ns = memory->timestamp,
                               .end_ns = memory->address,
                               .bytes = memory->bytes,
                               .place = memory->deviceId,
                               .stream = memory->contextId};
  return memory->memoryKind >= CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

// Returns false for a record that the tracer has no use for.
static bool convert(struct Batcher* batcher, const CUpti_Activity* any, struct it_gpu_item* item) {
  switch (any->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const CUpti_ActivityKernel9* kernel = (const void*)any;
      *item =
          (struct it_gpu_item){IT_GPU_KERNEL, ON_DEVICE(kernel), .name = define_name(batcher, kernel->name)};
      return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const CUpti_ActivityMemcpy5* copy = (const void*)any;
      const __u16 to_pageable = copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? IT_GPU_TO_PAGEABLE : 0;
      *item = (struct it_gpu_item){IT_GPU_COPY, copy->copyKind | to_pageable, ON_DEVICE(copy),
                                   .bytes = copy->bytes};
      return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const CUpti_ActivityMemcpyPtoP4* copy = (const void*)any;
      *item = (struct it_gpu_item){IT_GPU_COPY, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, ON_DEVICE(copy),
                                   .bytes = copy->bytes};
      return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const CUpti_ActivityMemset4* fill = (const void*)any;
      *item = (struct it_gpu_item){IT_GPU_MEMSET, ON_DEVICE(fill), .bytes = fill->bytes};
      return true;
    }
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      *item = convert_call(batcher, (const void*)any);
      return true;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
      const CUpti_ActivitySynchronization2* wait = (const void*)any;
      *item = (struct it_gpu_item){IT_GPU_WAIT, TIMES(wait)};
      // That one holds up a stream, and not the host.
      return wait->type != CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT;
    }
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return convert_memory((const void*)any, item);
    default:
      return false;
  }
}

bool send_records(struct Batcher* batcher, uint8_t* records, size_t size) {
  // BPF cannot read a page that has never been touched.
  memset(batcher, 0, sizeof *batcher);
  CUpti_Activity* record = NULL;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cupti.cuptiActivityGetNextRecord(records, size, &record)) == CUPTI_SUCCESS) {
    struct it_gpu_item item;
    if (convert(batcher, record, &item)) {
      append(batcher, item, NULL);
    }
  }
  flush(batcher);
  return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
}

void send_status(const struct it_gpu_status* status) {
  struct {
    struct it_gpu_header header;
    struct it_gpu_status status;
    char padding[IT_GPU_SMALL_BATCH_BYTES];
  } batch = {{sizeof *status, IT_GPU_STATUS}, *status, {0}};
  infertrace_cupti_marker(&batch.header);
}
