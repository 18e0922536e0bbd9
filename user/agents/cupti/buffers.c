// The buffers that CUPTI fills. One is CUPTI's until it comes back, so those that never do are leaked.
#include <stdatomic.h>
#include <sys/mman.h>

#include "agent.h"

enum { RECORD_BYTES = 2 << 20, SPARE_BYTES = 64 << 10, SLOTS = 1024, MOST_BUFFERS = 256 };

struct Buffer {
  uint8_t records[RECORD_BYTES];
  struct Batcher batcher;
};

static struct Slot {
  _Atomic int64_t requested_ns;  // 0 while it is free
  struct Buffer* _Atomic buffer;
} slots[SLOTS];

static atomic_int buffers_out;
static _Atomic uint64_t dropped_records;

static void note_buffer(struct Buffer* buffer) {
  buffers_out++;
  const int64_t now_ns = monotonic_ns();
  for (struct Slot* slot = slots; slot < slots + SLOTS; slot++) {
    int64_t free_slot = 0;
    if (atomic_compare_exchange_strong(&slot->requested_ns, &free_slot, now_ns)) {
      slot->buffer = buffer;
      return;
    }
  }
}

// A request is never declined, which crashes CUPTI before 12.9. Without memory it gets a spare that is never
// read, and the collection ends.
void request_buffer(uint8_t** records, size_t* size, size_t* most_records) {
  static _Alignas(8) uint8_t spare[SPARE_BYTES];
  // malloc would retune itself for the application on seeing blocks of this size.
  struct Buffer* buffer = mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *most_records = 0;
  if (buffer == MAP_FAILED) {
    buffers_out = SLOTS;
    *records = spare;
    *size = sizeof spare;
    return;
  }
  note_buffer(buffer);
  *records = buffer->records;
  *size = sizeof buffer->records;
}

// A buffer that is in no slot may be another profiler's, and is left alone.
void complete_buffer(CUcontext context, uint32_t stream, uint8_t* records, size_t size, size_t used) {
  struct Slot* slot = slots;
  while (slot < slots + SLOTS && (uint8_t*)slot->buffer != records) {
    slot++;
  }
  if (!records || slot == slots + SLOTS || is_forked_child()) {
    return;
  }
  struct Buffer* buffer = atomic_exchange(&slot->buffer, NULL);
  if (used > 0 && !send_records(&buffer->batcher, records, used)) {
    dropped_records++;
  }
  size_t dropped = 0;
  if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS) {
    dropped_records += dropped;
  }
  munmap(buffer, sizeof *buffer);
  slot->requested_ns = 0;
  buffers_out--;
}

int64_t oldest_buffer_ns(int64_t limit_ns) {
  for (const struct Slot* slot = slots; slot < slots + SLOTS; slot++) {
    const int64_t requested_ns = slot->requested_ns;
    limit_ns = requested_ns != 0 && requested_ns < limit_ns ? requested_ns : limit_ns;
  }
  return limit_ns;
}

bool has_too_many_buffers(void) {
  return buffers_out > MOST_BUFFERS;
}

uint64_t take_dropped_records(void) {
  return atomic_exchange(&dropped_records, 0);
}
