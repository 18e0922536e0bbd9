// Tells where a process's SIGQUIT handler is, which /proc does not.
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel.h"

enum { SIGQUIT = 3 };

// The kernel's own names, and the start of its layouts.
struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

SEC("iter/task")
int write_quit_handler(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (task) {
    __u64 handler = (__u64)BPF_CORE_READ(task, sighand, action[SIGQUIT - 1].sa.sa_handler);
    bpf_seq_write(context->meta->seq, &handler, sizeof(handler));
  }
  return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
