// Follows the traced processes through fork, exec and exit.
#pragma once

#include "common.h"
#include "holds.h"

static __always_inline struct it_process* current_process(void) {
  const __u32 pid = visible_pid(current_task());
  return bpf_map_lookup_elem(&processes, &pid);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  struct task_struct* parent = (struct task_struct*)context->args[0];
  struct task_struct* child = (struct task_struct*)context->args[1];
  if (!config.follow_children || BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid)) {
    return 0;
  }
  const struct it_process* traced = current_process();
  if (!traced) {
    return 0;
  }
  const bool shares_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm);
  const struct it_process born = {
      .opted_out = traced->opted_out,
      .hold_at_start = !shares_memory && !traced->opted_out && may_hold(child, parent)};
  const __u32 pid = visible_pid(child);
  if (bpf_map_update_elem(&processes, &pid, &born, BPF_ANY) != 0) {
    __sync_fetch_and_add(&state.lost_process_records, 1);
    return 0;
  }
  if (born.hold_at_start) {
    __sync_fetch_and_add(&state.unborn_holds, 1);
  }
  struct it_header* header = reserve_process_record(IT_RECORD_FORK);
  if (header) {
    header->link = header->pid;
    header->pid = pid;
    header->flags = (shares_memory ? IT_SHARES_MEMORY : 0) | (born.hold_at_start ? IT_HELD : 0);
    bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
  }
  return 0;
}

static __always_inline bool take_hold_at_start(struct it_process* process) {
  if (!process->hold_at_start) {
    return false;
  }
  process->hold_at_start = 0;
  __sync_fetch_and_add(&state.unborn_holds, -1);
  return true;
}

// A program can signal only the current task, and a child's return from fork is the one hook that runs in
// it before its own code does. Attached only for a COMMAND.
SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args* context) {
  if (state.unborn_holds <= 0 || context->args[1] != 0) {
    return 0;
  }
  struct it_process* process = current_process();
  if (process && take_hold_at_start(process)) {
    report_new_code(process, IT_RECORD_NEW_CODE, 0);
  }
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context) {
  struct it_process* process = current_process();
  if (process) {
    const bool was_leader = (__u32)context->args[1] == (__u32)bpf_get_current_pid_tgid();
    process->opted_out = 0;  // the new environment decides
    report_new_code(process, IT_RECORD_EXEC, was_leader ? 0 : IT_NEW_LEADER);
    if (config.discovery != IT_GIVEN) {
      const __u32 pid = visible_pid(current_task());
      bpf_map_delete_elem(&processes, &pid);  // the new program has to be found like any other
    }
  }
  return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context) {
  struct task_struct* task = (struct task_struct*)context->args[0];
  const __u32 pid = visible_pid(task);
  struct it_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (!process) {
    return 0;
  }
  const bool last_thread = BPF_CORE_READ(task, signal, live.counter) == 0;
  if (last_thread) {
    take_hold_at_start(process);
    bpf_map_delete_elem(&processes, &pid);
  }
  struct it_header* header =
      reserve_process_record(last_thread ? IT_RECORD_PROCESS_EXIT : IT_RECORD_THREAD_EXIT);
  if (header) {
    enum { SIGNAL_GROUP_EXIT = 4 };
    header->flags = BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT ? IT_GROUP_EXIT : 0;
    const struct saved_registers* regs = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
    bpf_probe_read_kernel(&header->sp, sizeof(header->sp), &regs->sp);
    bpf_ringbuf_submit(header, last_thread ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
  }
  return 0;
}
