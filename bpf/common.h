// State and helpers that all the programs share.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi.h"
#include "kernel.h"

const volatile struct it_config config = {};
struct it_state state = {};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, IT_RING_BYTES);
} records SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, IT_MAX_PROCESSES);
  __type(key, __u32);
  __type(value, struct it_process);
} processes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, IT_MAX_KNOWN_OBJECTS);
  __type(key, struct it_object);
  __type(value, __u32);
} known_objects SEC(".maps");

enum { MAX_PID_LEVELS = 33 };

static __always_inline __s64 now_ns(void) {
  return (__s64)bpf_ktime_get_ns() + config.clock_offset_ns;
}

static __always_inline struct task_struct* current_task(void) {
  return (struct task_struct*)bpf_get_current_task();
}

static __always_inline struct upid* number_at(struct pid* pid, __u64 level) {
  return (struct upid*)((__u64)pid + bpf_core_field_offset(pid->numbers) +
                        (level * bpf_core_type_size(struct upid)));
}

// A thread's id in the tracer's pid namespace, or 0 if it is outside. bpf_get_ns_current_pid_tgid() would
// fail for a target in a nested namespace. A global function, so that the verifier walks the loop once.
__noinline __u32 visible_id(__u64 task_address) {
  struct task_struct* task = (struct task_struct*)task_address;
  if (config.pid_namespace == 0) {
    return BPF_CORE_READ(task, pid);
  }
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 deepest = BPF_CORE_READ(pid, level);
  for (__u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
    struct upid* number = number_at(pid, level);
    if (BPF_CORE_READ(number, ns, ns.inum) == config.pid_namespace) {
      return BPF_CORE_READ(number, nr);
    }
  }
  return 0;
}

static __always_inline __u32 visible_pid(struct task_struct* task) {
  return visible_id((__u64)BPF_CORE_READ(task, group_leader));
}

static __always_inline void identify_current(struct it_header* header) {
  if (config.pid_namespace == 0) {
    const __u64 ids = bpf_get_current_pid_tgid();
    header->pid = ids >> 32;
    header->tid = (__u32)ids;
  } else {
    header->pid = visible_pid(current_task());
    header->tid = visible_id((__u64)current_task());
  }
}

// What user space has said about an object, or -1 if this is the first sight of it.
__noinline int verdict_on(__u64 pid, __u64 address, __u64 tag) {
  const struct it_object object = {pid, address, tag};
  const __u32* verdict = bpf_map_lookup_elem(&known_objects, &object);
  if (verdict) {
    return *verdict;
  }
  const __u32 undecided = IT_UNDECIDED;
  bpf_map_update_elem(&known_objects, &object, &undecided, BPF_NOEXIST);
  return -1;
}
