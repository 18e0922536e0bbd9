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
__noinline int evaluate(const struct it_read* read, const struct origins* origins, __u64 input,
                        __u64* result) {
  if (!read || !origins || !result) {
    return 0;
  }
  const __u64 origin = read->origin;
  if (origin >= IT_ORIGINS) {
    return 0;
  }
  const __u64 step = input * read->stride;
  __u64 value = origins->values[origin] + read->offsets[0] + (read->stride_at == 0 ? step : 0);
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
    value = loaded + read->offsets[load] + (read->stride_at == load ? step : 0);
  }
  *result = read->is_int32 ? (__u64)(__s64)(__s32)value : value;
  return 1;
}

struct shape_search {
  const struct it_read_set* set;
  const struct origins* origins;
  struct it_values* out;
};

// Keeps the input with the most dimensions. Vectors, which are often settings and not batches, only have a
// say in the batch size while there is nothing larger.
static long consider_input(__u32 input, struct shape_search* search) {
  struct it_values* out = search->out;
  __u64 rank = 0;
  __u64 dims = 0;
  __u64 first = 0;
  if (!evaluate(&search->set->reads[IT_RANK], search->origins, input, &rank) || rank > IT_MAX_DIMS ||
      !evaluate(&search->set->reads[IT_DIMS], search->origins, input, &dims) ||
      (rank > 0 && !read_word(&first, dims))) {
    return 0;
  }
  const bool is_first = !(out->valid & (1 << IT_DIMS));
  const __u64 best = out->fields[IT_RANK];
  if (best < 2 && rank > best) {
    out->valid &= ~(1 << IT_MIXED_INPUTS);
  } else if ((rank >= 2 || (rank == 1 && best == 1)) && first != (__u64)out->dims[0]) {
    out->valid |= 1 << IT_MIXED_INPUTS;
  }
  __u64 size = rank * sizeof(__s64);
  barrier_var(size);  // the verifier must see the very value that is checked being used
  if ((is_first || rank > best) && size <= sizeof(out->dims) &&
      bpf_probe_read_user(out->dims, size, (const void*)dims) == 0) {
    out->fields[IT_RANK] = rank;
    out->valid |= 1 << IT_RANK | 1 << IT_DIMS;
  }
  return 0;
}

// Global for the same reason as evaluate().
__noinline int read_values(__u32 read_set, __u32 moment, const struct origins* origins,
                           struct it_values* out) {
  const struct it_read_set* set = bpf_map_lookup_elem(&read_sets, &read_set);
  if (!set || !origins || !out) {
    return 0;
  }
#pragma unroll
  for (int field = 0; field < IT_FIELDS; field++) {
    if (field != IT_RANK && field != IT_DIMS && set->reads[field].moment == moment &&
        evaluate(&set->reads[field], origins, 0, &out->fields[field])) {
      out->valid |= 1 << field;
    }
  }
  if (set->reads[IT_DIMS].moment == moment) {
    const __u64 inputs = set->reads[IT_INPUTS].moment == moment ? out->fields[IT_INPUTS] : 1;
    struct shape_search search = {set, origins, out};
    bpf_loop(inputs < IT_MAX_INPUTS ? inputs : IT_MAX_INPUTS, consider_input, &search, 0);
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
