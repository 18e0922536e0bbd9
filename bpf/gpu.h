// Copies the CUPTI agent's batches into a ring of their own, so that a burst of them pushes out no call.
#pragma once

#include "common.h"
#include "gpu_abi.h"

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, IT_GPU_RING_BYTES);
} gpu_batches SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, IT_MAX_OPEN_CALLS);
  __type(key, struct it_own_thread);
  __type(value, __u32);
} own_threads SEC(".maps");

__noinline __u32 own_tid(void) {
  struct task_struct* task = current_task();
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  struct upid* number = number_at(pid, BPF_CORE_READ(pid, level));
  return BPF_CORE_READ(number, nr);
}

// CUPTI gives a thread's id as the target sees it, and may do so after the thread has gone from /proc.
__noinline int note_thread(__u32 pid, __u32 tid) {
  const struct it_own_thread thread = {pid, own_tid()};
  return thread.own_tid != tid ? bpf_map_update_elem(&own_threads, &thread, &tid, BPF_ANY) : 0;
}

static __always_inline bool copy_batch(__u64 address, __u32 pid, __u32 tid, const __u64 size) {
  struct it_gpu_sender* out = bpf_ringbuf_reserve(&gpu_batches, sizeof(*out) + size, 0);
  if (!out) {
    return false;
  }
  *out = (struct it_gpu_sender){.time_ns = now_ns(), .pid = pid, .has_own_ids = own_tid() != tid};
  if (bpf_probe_read_user(out + 1, size, (const void*)address) != 0) {
    bpf_ringbuf_discard(out, BPF_RB_NO_WAKEUP);
    return false;
  }
  bpf_ringbuf_submit(out, BPF_RB_NO_WAKEUP);
  return true;
}

// A reservation's size must be a constant. The agent keeps that much memory resident behind each header.
__noinline int report_gpu_batch(__u64 address, __u32 pid, __u32 tid) {
  struct it_gpu_header header = {};
  bpf_probe_read_user(&header, sizeof(header), (const void*)address);
  const bool sent = header.bytes <= IT_GPU_SMALL_BATCH_BYTES - sizeof(header)
                        ? copy_batch(address, pid, tid, IT_GPU_SMALL_BATCH_BYTES)
                        : copy_batch(address, pid, tid, IT_GPU_BATCH_BYTES);
  if (!sent) {
    const bool has_count = header.records - 1 < IT_GPU_BATCH_BYTES / sizeof(struct it_gpu_item);
    __sync_fetch_and_add(&state.lost_gpu_records, has_count ? header.records : 1);
  }
  return 0;
}
