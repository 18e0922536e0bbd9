// Picks the calls of models out of all that pass CPython's slot_tp_call(self, args, kwargs) or
// method_vectorcall(method, args, count, keywords). The record's handle is the object, its owner the type,
// and its token the digest of the type's name.
//
// A type's bare name only makes it a candidate. User space has the last word, and also does the nesting
// again: what is left out here is only spared the cost.
#pragma once

#include "open_calls.h"
#include "python_objects.h"

struct thread_runtime {
  __u32 tid;
  __u32 verdict;
};

struct outer_call {
  struct call_key key;
  __s64 entry_ns;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, IT_MAX_KNOWN_OBJECTS);
  __type(key, struct thread_runtime);
  __type(value, struct outer_call);
} outer_calls SEC(".maps");

__noinline int may_be_model(__u64 type, __u32 minor) {
  enum { MAX_BASES = 32 };
  const __u64 bases = word_at(type + TP_MRO);
  const __u64 count = word_at(bases + OB_SIZE);
  // The last is `object`, and a framework's own classes come just before it.
  for (__u64 back = 2; back <= MAX_BASES && back <= count; back++) {
    if (use_of_type(tuple_item(bases, count - back, minor)) & IT_TYPE_MODEL) {
      return 1;
    }
  }
  return 0;
}

// Whether the thread is within a model of the same runtime. If not, this call becomes that model's.
__noinline int is_submodule(const struct it_header* header, __u32 verdict) {
  if (!header) {
    return 0;
  }
  const struct thread_runtime thread = {header->tid, verdict};
  const struct outer_call* outer = bpf_map_lookup_elem(&outer_calls, &thread);
  const struct open_call* open = outer ? find_call(slot_of(&outer->key), &outer->key) : NULL;
  if (open && open->entry_ns == outer->entry_ns && open->entry_ns >= state.enabled_ns &&
      outer->key.sp > header->sp) {
    return 1;
  }
  const struct outer_call call = {{header->sp, header->pid}, header->time_ns};
  bpf_map_update_elem(&outer_calls, &thread, &call, BPF_ANY);
  return 0;
}

__noinline __u64 argument_at(const struct origins* origins, __u32 index, const struct it_site* site) {
  if (!origins || !site) {
    return 0;
  }
  const __u64* registers = origins->values;
  if (site->python_method) {
    const __u64 count = (__u32)registers[2] + word_at(registers[3] + OB_SIZE);
    return index < count ? word_at(registers[1] + (index * sizeof(__u64))) : 0;
  }
  const __u64 positional = word_at(registers[1] + OB_SIZE);
  return index < positional ? tuple_item(registers[1], index, site->python_minor)
                            : dict_value(registers[2], index - positional);
}

// Its own use, or that of one of its nearest bases.
__noinline __u32 use_of_input(__u64 type) {
  enum { MAX_STEPS = 3 };
  for (__u32 step = 0; step < MAX_STEPS && type; step++) {
    const __u32 use = use_of_type(type) & ~(IT_TYPE_MODEL | IT_MODEL_METHOD);
    if (use) {
      return use;
    }
    type = word_at(type + TP_BASE);
  }
  return 0;
}

// A call with a symbolic input builds a graph, and is not kept.
static __always_inline void read_input(struct origins* origins, __u32 use, struct it_values* out) {
  const __u32 read_set = use & 0xffff;
  const struct it_read_set* set = read_set ? bpf_map_lookup_elem(&read_sets, &read_set) : NULL;
  if (use & IT_TYPE_SYMBOLIC) {
    out->valid |= 1 << IT_KEEP;
  } else if (set) {
    consider_input(set, origins, 0, out);
  }
}

// Looks two levels into an argument. A longer list may hold several inputs, the items of a batch or several
// batches, and so tells nothing.
__noinline int read_argument(struct origins* origins, __u64 argument, __u32 minor, struct it_values* out) {
  enum { MAX_ITEMS = 8 };
  const bool is_list = word_at(type_of(argument) + TP_FLAGS) & IS_LIST;
  for (__u32 index = 0; origins && out && index < MAX_ITEMS; index++) {
    const __u64 item =
        is_list ? item_of(item_of(argument, 0, minor), index, minor) : item_of(argument, index, minor);
    if (!item) {
      break;
    }
    origins->values[0] = item_of(item, 0, minor);
    const __u32 use = use_of_input(type_of(origins->values[0]));
    read_input(origins, is_list && (use & IT_TYPE_NOT_IN_LISTS) ? 0 : use, out);
  }
  return 0;
}

__noinline int output_with_frames(const struct call_record* record, __u64 frame, __u32 minor, __u64 wakeup) {
  struct it_python_record* out = record && has_room(IT_ENTER) ? reserve_call(sizeof(*out)) : NULL;
  if (!out) {
    return count_if_lost(false);
  }
  __builtin_memcpy(out, record, sizeof(*record));
  __u64 count = 0;
  for (; count < IT_MAX_CALLERS && frame; count++) {
    frame = read_frame(frame, record->values.fields[IT_HANDLE], minor, &out->frames[count]);
  }
  out->count = count;
  submit_call(&out->header, sizeof(*out), wakeup);
  return 1;
}

// Returns whether a record was sent.
static __always_inline bool output_python(struct saved_registers* regs, const struct it_site* site,
                                          struct call_record* record, struct origins* origins) {
  __u64* fields = record->values.fields;
  fields[IT_TOKEN] = digest_of_name(fields[IT_TOKEN]);
  const bool calls_object =
      !site->python_method || (use_of_method(origins->values[0], site->python_minor) & IT_MODEL_METHOD);
  const int verdict = calls_object && may_be_model(fields[IT_OWNER], site->python_minor)
                          ? verdict_on(record->header.pid, fields[IT_OWNER], fields[IT_TOKEN])
                          : IT_NO_MODEL;
  if (verdict >= IT_FIRST_RUNTIME && is_submodule(&record->header, verdict)) {
    record->header.flags |= IT_SUBMODULE;
    return (site->actions & (state.with_operators ? IT_DETAIL | IT_UNFILTERED : IT_UNFILTERED)) &&
           output(record, true, IT_DETAIL, 0);
  }
  if (verdict == IT_NO_MODEL) {
    return (site->actions & IT_UNFILTERED) && output(record, false, IT_ENTER, 0);
  }
  record->header.flags |= verdict < IT_FIRST_RUNTIME ? IT_NEW_TYPE : 0;
  for (__u32 index = 0; index < IT_MAX_INPUTS; index++) {
    const __u64 argument = argument_at(origins, index, site);
    if (!argument) {
      break;
    }
    read_argument(origins, argument, site->python_minor, &record->values);
  }
  const __u64 frame = find_frame(regs, site->python_minor);
  return output_with_frames(record, frame, site->python_minor,
                            verdict < 0 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
