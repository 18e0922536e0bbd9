// Reads where the current thread's time has gone, from totals that the scheduler keeps anyway.
#pragma once

#include "common.h"

enum { MAX_CGROUP_LEVELS = 8 };

static __always_inline __u64 throttled_ns(const struct task_struct* task) {
  __u64 total = 0;
  if (bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.throttled_time)) {
    const struct task_group* group = task->sched_task_group;
    for (int level = 0; level < MAX_CGROUP_LEVELS && group; level++, group = group->parent) {
      total += group->cfs_bandwidth.throttled_time;
    }
  }
  return total;
}

// The scheduler's total of CPU time is up to a tick old, so this adds the time since. Its stamp is on a clock
// that leaves out each CPU's stolen time, which is put back so that readings on two CPUs compare.
__noinline int read_clocks(struct it_clocks* out, __u64 time_ns) {
  const struct task_struct* task = bpf_get_current_task_btf();
  if (!out) {
    return 0;
  }
  *out = (struct it_clocks){};
  if (bpf_core_field_exists(task->sched_info.run_delay) && bpf_core_field_exists(task->se.cfs_rq->rq)) {
    const struct rq* queue = task->se.cfs_rq->rq;
    const __u64 updated_ns = task->se.exec_start + queue->clock - queue->clock_task;
    out->cpu_ns = (task->se.sum_exec_runtime + time_ns - updated_ns) | 1;
    out->run_queue_ns = task->sched_info.run_delay;
    out->throttled_ns = throttled_ns(task);
    out->switches = task->nvcsw + task->nivcsw;
    out->major_faults = task->maj_flt;
    out->minor_faults = task->min_flt;
  }
  return 0;
}
