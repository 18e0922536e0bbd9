// The calls that have been entered and not left, for the reads at their exits.
#pragma once

#include "common.h"
#include "reads.h"

// A call keeps its entry stack pointer on whichever thread or fiber it ends.
struct call_key {
  __u64 sp;
  __u64 pid;
};

struct open_call {
  struct origins origins;
  __s64 entry_ns;
  __u64 return_address;
  __u32 site;
  __u16 read_set;
  __u16 actions;
};

// An exit with no entry here costs no record. Calls that an exception ends stay behind until they are
// overwritten or evicted; user space counts a live call that was evicted as unfinished.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, IT_MAX_OPEN_CALLS);
  __type(key, struct call_key);
  __type(value, struct open_call);
} open_calls SEC(".maps");

// Most calls get a slot here, which costs far less than the map. A call whose slot is taken goes into the
// map.
enum { SLOT_BITS = 12 };

struct call_slot {
  __u64 owner;  // 0 while it is free
  __u64 has_spilled;
  struct open_call call;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1 << SLOT_BITS);
  __type(key, __u32);
  __type(value, struct call_slot);
} call_slots SEC(".maps");

// Never 0, and different for any two keys whose stacks are less than 32 TiB apart.
static __always_inline __u64 owner_of(const struct call_key* key) {
  return (key->sp >> 3 << 22) | key->pid;
}

static __always_inline struct call_slot* slot_of(const struct call_key* key) {
  const __u32 index = (owner_of(key) * 0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
  return bpf_map_lookup_elem(&call_slots, &index);
}

static __always_inline struct open_call* find_call(struct call_slot* slot, const struct call_key* key) {
  if (slot && slot->owner == owner_of(key)) {
    return &slot->call;
  }
  return slot && slot->has_spilled ? bpf_map_lookup_elem(&open_calls, key) : NULL;
}

static __always_inline void keep_call(struct call_slot* slot, const struct call_key* key,
                                      const struct open_call* call) {
  const __u64 owner = owner_of(key);
  if (slot && (slot->owner == owner || __sync_val_compare_and_swap(&slot->owner, 0, owner) == 0)) {
    slot->call = *call;
  } else if (slot) {
    slot->has_spilled = 1;
    bpf_map_update_elem(&open_calls, key, call, BPF_ANY);
  }
}

static __always_inline void forget_call(struct call_slot* slot, const struct call_key* key) {
  if (slot && slot->has_spilled) {
    bpf_map_delete_elem(&open_calls, key);
  }
  if (slot && slot->owner == owner_of(key)) {
    __sync_lock_test_and_set(&slot->owner, 0);
  }
}
