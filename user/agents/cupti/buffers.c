// The buffers that CUPTI fills. One is CUPTI's until it comes back, so those that never do are leaked.
// CUPTI clears each on the application's thread, so they are used again: fresh pages would stall it.
#include <stdatomic.h>
#include <sys/mman.h>

#include "agent.h"

enum { RECORD_BYTES = 1 << 20, SLOTS = 1024, MOST_BUFFERS = 256, READY_BUFFERS = 4 };
enum { SPARES = 16, SPARE_BYTES = 64 << 10 };

struct Buffer {
  uint8_t records[RECORD_BYTES];
  struct Batcher batcher;
};

// Whoever sets `requested_ns` owns the slot.
static struct Slot {
  _Atomic int64_t requested_ns;   // 0 while it is free
  struct Buffer* _Atomic buffer;  // while CUPTI has it
  struct Buffer* idle;
} slots[SLOTS];

static atomic_bool has_run_out;
static _Atomic uint64_t dropped_records;

static bool claim(struct Slot* slot) {
  int64_t free_slot = 0;
  return slot->requested_ns == 0 &&
         atomic_compare_exchange_strong(&slot->requested_ns, &free_slot, monotonic_ns());
}

// malloc would retune itself for the application on seeing blocks of this size.
static struct Buffer* map_buffer(void) {
  struct Buffer* buffer =
      mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return buffer != MAP_FAILED ? buffer : NULL;
}

void prepare_buffers(void) {
  has_run_out = false;
  for (struct Slot* slot = slots; slot < slots + READY_BUFFERS; slot++) {
    if (claim(slot)) {
      slot->idle = slot->idle ? slot->idle : map_buffer();
      slot->requested_ns = 0;
    }
  }
}

// A buffer that is out after the last flush has gone to another profiler, which may still use it.
void release_buffers(void) {
  for (struct Slot* slot = slots; slot < slots + SLOTS; slot++) {
    if (atomic_exchange(&slot->buffer, NULL) || claim(slot)) {
      if (slot->idle) {
        munmap(slot->idle, sizeof *slot->idle);
      }
      slot->idle = NULL;
      slot->requested_ns = 0;
    }
  }
}

// A request is never declined, which crashes CUPTI before 12.9. Without memory it gets a spare that is never
// read, and the collection ends.
void request_buffer(uint8_t** records, size_t* size, size_t* most_records) {
  static _Alignas(8) uint8_t spares[SPARES][SPARE_BYTES];
  static atomic_uint next_spare;
  struct Slot* slot = slots;
  while (slot < slots + SLOTS && !claim(slot)) {
    slot++;
  }
  struct Buffer* buffer = NULL;
  if (slot < slots + SLOTS) {
    buffer = slot->idle ? slot->idle : map_buffer();
    slot->idle = NULL;
    slot->buffer = buffer;
    if (!buffer) {
      slot->requested_ns = 0;
    }
  }
  if (!buffer) {
    has_run_out = true;
  }
  *records = buffer ? buffer->records : spares[next_spare++ % SPARES];
  *size = buffer ? RECORD_BYTES : SPARE_BYTES;
  *most_records = 0;
}

// A buffer that is in no slot may be another profiler's, and is left alone.
void complete_buffer(CUcontext context, uint32_t stream, uint8_t* records, size_t size, size_t used) {
  struct Slot* slot = slots;
  while (slot < slots + SLOTS && (uint8_t*)slot->buffer != records) {
    slot++;
  }
  struct Buffer* buffer =
      records && slot < slots + SLOTS && !is_forked_child() ? atomic_exchange(&slot->buffer, NULL) : NULL;
  if (!buffer) {
    return;
  }
  if (used > 0 && !send_records(&buffer->batcher, records, used)) {
    dropped_records++;
  }
  size_t dropped = 0;
  if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS) {
    dropped_records += dropped;
  }
  slot->idle = buffer;
  slot->requested_ns = 0;
}

int64_t oldest_buffer_ns(int64_t limit_ns) {
  for (const struct Slot* slot = slots; slot < slots + SLOTS; slot++) {
    const int64_t requested_ns = slot->requested_ns;
    limit_ns = requested_ns != 0 && requested_ns < limit_ns ? requested_ns : limit_ns;
  }
  return limit_ns;
}

bool has_too_many_buffers(void) {
  int out = 0;
  for (const struct Slot* slot = slots; slot < slots + SLOTS; slot++) {
    out += slot->buffer ? 1 : 0;
  }
  return has_run_out || out > MOST_BUFFERS;
}

uint64_t take_dropped_records(void) {
  return atomic_exchange(&dropped_records, 0);
}
