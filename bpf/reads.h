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
    // More bytes than were asked for could lie on a page that isn't there.
    const __u32 size = load == read->loads ? ((read->bytes - 1) & 7) + 1 : sizeof(__u64);
    if (bpf_probe_read_user(&loaded, size, (const void*)value) != 0) {
      return 0;
    }
    value = loaded + read->offsets[load] + (read->stride_at == load ? step : 0);
  }
  const __u32 unused_bits = (64 - (read->bytes * 8)) & 63;
  *result = (__u64)((__s64)(value << unused_bits) >> unused_bits);
  return 1;
}

// Where a tensor's sizes are. They stay there until needed, since the stack has no room for them.
struct shape {
  __u64 address;
  __u32 rank;
  __u32 width;  // of one size, in bytes
};

static __always_inline __s64 size_at(const struct shape* shape, __u32 index) {
  __u64 size = 0;
  const __u32 width = shape->width == 2 ? 2 : shape->width == 4 ? 4 : 8;
  const __u64 address = shape->address + ((__u64)index * width);
  return bpf_probe_read_user(&size, width, (const void*)address) == 0 ? (__s64)size : -1;
}

// Frameworks keep the count of elements near the sizes. That it is their product guards against another
// layout. Global for the same reason as evaluate().
__noinline int has_product(const struct shape* shape, __u64 address) {
  __u64 product = 1;
  for (__u32 index = 0; shape && index < IT_MAX_DIMS && index < shape->rank; index++) {
    product *= size_at(shape, index);
  }
  return word_at(address) == product;
}

// Up to six 16-bit sizes or three 32-bit ones, then the rank and which of the two it is.
static __always_inline bool find_packed_shape(__u64 address, struct shape* shape) {
  const __u64 tags = word_at(address + 8) >> 48;
  const __u64 is_wide = tags >> 8;
  *shape = (struct shape){address, tags & 0xff, is_wide ? 4 : 2};
  return is_wide <= 1 && shape->rank <= (is_wide ? 3 : 6) && has_product(shape, address + 16);
}

// The rank, then room for five sizes and five strides, an offset and the count.
static __always_inline bool find_inline_sizes(__u64 address, struct shape* shape) {
  const __u64 rank = word_at(address);
  *shape = (struct shape){address + 8, rank, 8};
  return rank <= 5 && has_product(shape, address + 96);
}

static __always_inline bool find_shape(const struct it_read_set* set, const struct origins* origins,
                                       __u32 input, struct shape* shape) {
  if (!evaluate(&set->reads[IT_DIMS], origins, input, &shape->address)) {
    return false;
  }
  const __u64 address = shape->address;
  if (set->shape == IT_SHAPE_PACKED) {
    return find_packed_shape(address, shape);
  }
  if (set->shape == IT_SHAPE_TENSOR_IMPL) {
    // The first is where PyTorch 2.10 has them, and the second where 2.13 does.
    return find_inline_sizes(address + 64, shape) || find_inline_sizes(address + 56, shape);
  }
  if (!evaluate(&set->reads[IT_RANK], origins, input, &shape->address) || shape->address > IT_MAX_DIMS) {
    return false;
  }
  *shape = (struct shape){address, shape->address, 8};
  return true;
}

// Keeps the input with the most dimensions. Vectors, which are often settings and not batches, only have a
// say in the batch size while there is nothing larger. Global too.
__noinline int consider_input(const struct it_read_set* set, const struct origins* origins, __u32 input,
                              struct it_values* out) {
  struct shape shape = {};
  if (!set || !origins || !out || !find_shape(set, origins, input, &shape)) {
    return 0;
  }
  const __u64 best = out->fields[IT_RANK];
  if (best < 2 && shape.rank > best) {
    out->valid &= ~(1 << IT_MIXED_INPUTS);
  } else if ((shape.rank >= 2 || (shape.rank == 1 && best == 1)) && size_at(&shape, 0) != out->dims[0]) {
    out->valid |= 1 << IT_MIXED_INPUTS;
  }
  if (!(out->valid & (1 << IT_DIMS)) || shape.rank > best) {
    for (__u32 index = 0; index < IT_MAX_DIMS && index < shape.rank; index++) {
      out->dims[index] = size_at(&shape, index);
    }
    out->fields[IT_RANK] = shape.rank;
    out->valid |= 1 << IT_RANK | 1 << IT_DIMS;
  }
  return 0;
}

static __always_inline __u64 count_inputs(const struct it_read_set* set, const struct origins* origins) {
  __u64 value = 0;
  if (set->reads[IT_INPUTS].moment == IT_NEVER) {
    return 1;
  }
  if (!evaluate(&set->reads[IT_INPUTS], origins, 0, &value) || set->reads[IT_INPUTS_END].moment == IT_NEVER) {
    return value;
  }
  const __u64 first = value;
  evaluate(&set->reads[IT_INPUTS_END], origins, 0, &value);
  return (value - first) / set->reads[IT_DIMS].stride;
}

// Global too.
__noinline int read_values(__u32 read_set, __u32 moment, const struct origins* origins,
                           struct it_values* out) {
  const struct it_read_set* set = bpf_map_lookup_elem(&read_sets, &read_set);
  if (!set || !origins || !out) {
    return 0;
  }
#pragma unroll
  for (int field = 0; field < IT_RANK; field++) {
    if (set->reads[field].moment == moment) {
      out->valid |= (__u64)(evaluate(&set->reads[field], origins, 0, &out->fields[field]) & 1) << field;
    }
  }
  if (set->keeps_zero) {
    out->fields[IT_KEEP] = out->fields[IT_KEEP] == 0;
  }
  const __u64 inputs = set->reads[IT_DIMS].moment == moment ? count_inputs(set, origins) : 0;
  for (__u32 input = 0; input < IT_MAX_INPUTS && input < inputs; input++) {
    consider_input(set, origins, input, out);
  }
  return 0;
}
