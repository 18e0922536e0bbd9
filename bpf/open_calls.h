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
