// Carries out the reads that the catalog asks for. Whatever cannot be read stays invalid.
#pragma once

#include "common.h"
#include "registers.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, IT_MAX_READ_SETS);
  __type(key, __u32);
  __type(value, struct it_read_set);
} read_sets SEC(".maps");

struct origins {
  __u64 values[IT_ORIGINS];
};

// A global function, so that the verifier walks it once and not for each field. Returns 1 on success.
__noinline int evaluate(const struct it_read* read, const struct origins* origins, __u64* result) {
  if (!read || !origins || !result) {
    return 0;
  }
  const __u64 origin = read->origin;
  if (origin >= IT_ORIGINS) {
    return 0;
  }
  __u64 value = origins->values[origin] + read->offsets[0];
#pragma unroll
  for (int load = 1; load <= IT_MAX_LOADS; load++) {
    if (load > read->loads) {
      break;
    }
    __u64 loaded = 0;
    // Four more bytes than were asked for could lie on a page that isn't there.
    const __u32 size = read->is_int32 && load == read->loads ? sizeof(__u32) : sizeof(__u64);
    if (bpf_probe_read_user(&loaded, size, (const void*)value) != 0) {
      return 0;
    }
    value = loaded + read->offsets[load];
  }
  *result = read->is_int32 ? (__u64)(__s64)(__s32)value : value;
  return 1;
}

// Global for the same reason.
__noinline int read_values(__u32 read_set, __u32 moment, const struct origins* origins,
                           struct it_values* out) {
  const struct it_read_set* set = bpf_map_lookup_elem(&read_sets, &read_set);
  if (!set || !origins || !out) {
    return 0;
  }
#pragma unroll
  for (int field = 0; field < IT_FIELDS; field++) {
    if (set->reads[field].moment == moment && evaluate(&set->reads[field], origins, &out->fields[field])) {
      out->valid |= 1 << field;
    }
  }
  const __u64 rank = out->fields[IT_RANK];
  if (rank > IT_MAX_DIMS ||
      bpf_probe_read_user(out->dims, rank * sizeof(__s64), (const void*)out->fields[IT_DIMS]) != 0) {
    out->valid &= ~(1 << IT_DIMS);
  }
  return 0;
}

// Faults in the pages of a string that the target has not touched yet, such as a literal. This can sleep, so
// it is done before the ring is reserved, where it would stall every other record.
static __always_inline void touch_text(__u64 address) {
  char byte = 0;
  bpf_copy_from_user(&byte, 1, (const void*)address);
  bpf_copy_from_user(&byte, 1, (const void*)(address + IT_MAX_TEXT - 1));
}
