// What the kernel adds when processes are found, and not given.
#pragma once

#include "common.h"
#include "holds.h"

static __always_inline void report_process(__u16 kind) {
  struct it_header* header = reserve_process_record(kind);
  if (header) {
    bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
  }
}

// The process may be gone before user space can look, so the record says who it was. It is in the map first,
// so that its exit is reported too.
static __always_inline bool report_found(__u32 pid) {
  const struct it_process found = {};
  if (bpf_map_update_elem(&processes, &pid, &found, BPF_NOEXIST) != 0) {
    const bool by_another_thread = bpf_map_lookup_elem(&processes, &pid) != NULL;
    if (!by_another_thread) {
      __sync_fetch_and_add(&state.lost_call_records, 1);
    }
    return by_another_thread;
  }
  struct it_header* header = reserve_process_record(IT_RECORD_FOUND);
  if (header) {
    struct task_struct* task = current_task();
    struct task_struct* parent = BPF_CORE_READ(task, real_parent);
    bpf_probe_read_kernel_str(
        &header->sp, sizeof(header->sp) + sizeof(header->link),
        (const char*)BPF_CORE_READ(task, group_leader) + bpf_core_field_offset(task->comm));
    header->site = BPF_CORE_READ(task, cgroups) == BPF_CORE_READ(parent, cgroups) ? visible_pid(parent) : 0;
    bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
  }
  return true;
}

// Returns whether a hit in this process is the trace's business.
__noinline int admit(__u32 pid, __u32 actions) {
  struct it_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (!process) {
    return pid != 0 && config.discovery == IT_EVERYWHERE && state.enabled && report_found(pid);
  }
  if ((actions & IT_SIGN) && process->awaits_sign) {
    process->awaits_sign = 0;
    report_process(IT_RECORD_SIGN);
  }
  const __s32 left = process->python_calls_left;
  if ((actions & IT_PYTHON) && left > 0) {
    process->python_calls_left = left - 1;
    if (left == 1) {
      report_process(IT_RECORD_PYTHON_SPENT);
    }
  }
  return !process->opted_out;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args* context) {
  const __u32 pid = visible_pid((struct task_struct*)context->args[2]);
  struct it_header* header = pid != 0 ? reserve_process_record(IT_RECORD_MOVED) : NULL;
  if (header) {
    header->pid = pid;
    bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
  }
  return 0;
}

struct it_real_file real_file = {};

static long note_real_file(struct task_struct* task, struct vm_area_struct* mapping, void* unused) {
  struct inode* inode = BPF_CORE_READ(mapping, vm_file, f_inode);
  real_file.identity = (__u64)inode;
  real_file.inode = BPF_CORE_READ(inode, i_ino);
  real_file.device = BPF_CORE_READ(inode, i_sb, s_dev);
  return 0;
}

// Attached to nothing: the tracer runs it on an address of its own.
SEC("raw_tp")
int find_real_file(struct bpf_raw_tracepoint_args* context) {
  return (int)bpf_find_vma(bpf_get_current_task_btf(), context->args[0], note_real_file, NULL, 0);
}
