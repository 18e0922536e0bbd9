// Reports a change to a process, and stops a COMMAND there until user space has probed its new code.
#pragma once

#include "common.h"

enum { SIGSTOP = 19, SIGTSTP = 20, SIG_IGN = 1, PIDTYPE_PGID = 2, PIDTYPE_SID = 3 };

// The process group that COMMAND started in, which is the tracer's.
__u64 first_group = 0;

// The kernel sends SIGHUP to a group that loses its last link to its session while a member is stopped. The
// guardian keeps such a link for the tracer's group, and a session leader's group has none to lose.
static __always_inline bool group_survives_stops(struct task_struct* task) {
  const __u64 group = (__u64)BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]);
  if (first_group == 0) {
    first_group = group;
  }
  return group == first_group || group == (__u64)BPF_CORE_READ(task, signal, pids[PIDTYPE_SID]);
}

// These stop themselves when a child stops, and nothing would continue them.
static __always_inline bool relays_stops(struct task_struct* task) {
  char name[16] = {};
  BPF_CORE_READ_STR_INTO(&name, task, group_leader, comm);
#define IS_NAMED(text) (bpf_strncmp(name, sizeof(name), text) == 0)
  return IS_NAMED("su") || IS_NAMED("sudo") || IS_NAMED("runuser") || IS_NAMED("nsenter") ||
         IS_NAMED("script") || IS_NAMED("doas");
#undef IS_NAMED
}

// A parent that does job control would take a hold for Ctrl-Z, so its children are not held.
static __always_inline bool may_hold(struct task_struct* task, struct task_struct* parent) {
  if (!config.hold || !group_survives_stops(task) || relays_stops(parent)) {
    return false;
  }
  const __u64 handler = (__u64)BPF_CORE_READ(parent, sighand, action[SIGTSTP - 1].sa.sa_handler);
  return handler == 0 || (handler == SIG_IGN && config.stop_key_ignored);
}

static __always_inline struct it_header* reserve_process_record(__u16 kind) {
  struct it_header* header = bpf_ringbuf_reserve(&records, sizeof(*header), 0);
  if (!header) {
    __sync_fetch_and_add(&state.lost_process_records, 1);
    return NULL;
  }
  *header = (struct it_header){.time_ns = now_ns(), .kind = kind};
  identify_current(header);
  return header;
}

// The record is reserved before the signal and submitted after it. So no process is stopped without user
// space hearing of it, and the SIGCONT cannot overtake the SIGSTOP.
static __always_inline void report_new_code(struct it_process* process, __u16 kind, __u16 flags) {
  struct it_header* header = reserve_process_record(kind);
  if (!header) {
    return;
  }
  header->flags = flags;
  struct task_struct* task = current_task();
  if (!process->opted_out && may_hold(task, BPF_CORE_READ(task, real_parent))) {
    process->ever_held = 1;
    if (bpf_send_signal_thread(SIGSTOP) == 0) {
      header->flags |= IT_HELD;
    }
  }
  bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
}
