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

struct shape {
  __u64 rank;
  __s64 dims[IT_MAX_DIMS];
};

// Up to six 16-bit sizes or three 32-bit ones, then the rank and which of the two it is. The count of
// elements that follows must be their product, which guards against another layout.
static __always_inline bool read_packed_shape(__u64 address, struct shape* shape) {
  struct {
    union {
      __u16 narrow[6];
      __u32 wide[3];
    };
    __u8 unused[2], rank, is_wide;
    __s64 elements;
  } packed;
  if (bpf_probe_read_user(&packed, sizeof(packed), (const void*)address) != 0 || packed.is_wide > 1 ||
      packed.rank > (packed.is_wide ? 3 : 6)) {
    return false;
  }
  __s64 product = 1;
#pragma unroll
  for (int i = 0; i < 6; i++) {
    shape->dims[i] = packed.is_wide && i < 3 ? packed.wide[i % 3] : packed.narrow[i];
    product *= i < packed.rank ? shape->dims[i] : 1;
  }
  shape->rank = packed.rank;
  return product == packed.elements;
}

static __always_inline bool read_shape(const struct it_read_set* set, const struct origins* origins,
                                       __u32 input, struct shape* shape) {
  __u64 dims = 0;
  if (!evaluate(&set->reads[IT_DIMS], origins, input, &dims)) {
    return false;
  }
  if (set->packed_shape) {
    return read_packed_shape(dims, shape);
  }
  if (!evaluate(&set->reads[IT_RANK], origins, input, &shape->rank) || shape->rank > IT_MAX_DIMS) {
    return false;
  }
  __u64 size = shape->rank * sizeof(__s64);
  barrier_var(size);  // the verifier must see the very value that is checked being used
  return size <= sizeof(shape->dims) && bpf_probe_read_user(shape->dims, size, (const void*)dims) == 0;
}

// Keeps the input with the most dimensions. Vectors, which are often settings and not batches, only have a
// say in the batch size while there is nothing larger. Global for the same reason as evaluate().
__noinline int consider_input(const struct it_read_set* set, const struct origins* origins, __u32 input,
                              struct it_values* out) {
  struct shape shape = {};
  if (!set || !origins || !out || !read_shape(set, origins, input, &shape)) {
    return 0;
  }
  const __u64 best = out->fields[IT_RANK];
  if (best < 2 && shape.rank > best) {
    out->valid &= ~(1 << IT_MIXED_INPUTS);
  } else if ((shape.rank >= 2 || (shape.rank == 1 && best == 1)) && shape.dims[0] != out->dims[0]) {
    out->valid |= 1 << IT_MIXED_INPUTS;
  }
  if (!(out->valid & (1 << IT_DIMS)) || shape.rank > best) {
    __builtin_memcpy(out->dims, shape.dims, sizeof(shape.dims));
    out->fields[IT_RANK] = shape.rank;
    out->valid |= 1 << IT_RANK | 1 << IT_DIMS;
  }
  return 0;
}

// Global too.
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
    for (__u32 input = 0; input < IT_MAX_INPUTS && input < inputs; input++) {
      consider_input(set, origins, input, out);
    }
  }
  return 0;
}
