// Reports a change to a process, and stops a COMMAND there until user space has probed its new code.
#pragma once

#include "common.h"

enum { SIGCHLD = 17, SIGSTOP = 19, SIGTSTP = 20, SIG_IGN = 1, SA_NOCLDSTOP = 1 };
enum { PIDTYPE_PGID = 2, PIDTYPE_SID = 3 };

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, IT_MAX_PROCESSES);
  __type(key, struct it_hold);
  __type(value, __u8);
} holds SEC(".maps");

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

#define IS_NAMED(text) (bpf_strncmp(program, sizeof(program), text) == 0)
#define SIGNAL_ACTION(number, field) ((__u64)BPF_CORE_READ(parent, sighand, action[(number) - 1].sa.field))

// A parent learns when its child stops, and must not be led to act on a hold.
static __always_inline bool overlooks_stops(struct task_struct* parent) {
  char program[16] = {};
  bpf_probe_read_kernel_str(program, sizeof(program),
                            BPF_CORE_READ(parent, mm, exe_file, f_path.dentry, d_name.name));
  // These stop themselves when a child stops, and nothing would continue them.
  if (IS_NAMED("su") || IS_NAMED("sudo") || IS_NAMED("runuser") || IS_NAMED("nsenter") ||
      IS_NAMED("script") || IS_NAMED("doas")) {
    return false;
  }
  // Whoever does job control would take it for Ctrl-Z.
  const __u64 on_stop_key = SIGNAL_ACTION(SIGTSTP, sa_handler);
  if (on_stop_key > SIG_IGN || (on_stop_key == SIG_IGN && !config.stop_key_ignored)) {
    return false;
  }
  // Many handlers take any SIGCHLD for an exit, and would block in wait(). Those of shells do not.
  return SIGNAL_ACTION(SIGCHLD, sa_handler) <= SIG_IGN || (SIGNAL_ACTION(SIGCHLD, sa_flags) & SA_NOCLDSTOP) ||
         IS_NAMED("dash") || IS_NAMED("bash") || IS_NAMED("sh") || IS_NAMED("busybox");
}

static __always_inline bool may_hold(struct task_struct* task, struct task_struct* parent) {
  return config.hold && group_survives_stops(task) && overlooks_stops(parent);
}

static __always_inline bool hold_current(const struct it_header* header) {
  const struct it_hold hold = {.time_ns = header->time_ns, .pid = header->pid};
  const __u8 present = 1;
  if (bpf_map_update_elem(&holds, &hold, &present, BPF_ANY) != 0) {
    return false;
  }
  if (bpf_send_signal_thread(SIGSTOP) != 0) {
    bpf_map_delete_elem(&holds, &hold);
    return false;
  }
  return true;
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
  const bool wanted = !process->opted_out && !(flags & IT_UNLOADING);
  if (wanted && may_hold(task, BPF_CORE_READ(task, real_parent)) && hold_current(header)) {
    header->flags |= IT_HELD;
  }
  bpf_ringbuf_submit(header, BPF_RB_FORCE_WAKEUP);
}
