// Reads where the current thread's time has gone, from totals that the scheduler keeps anyway.
#pragma once

#include "common.h"

enum { SCHED_NORMAL = 0, SCHED_BATCH = 3, SCHED_IDLE = 5, MAX_CGROUP_LEVELS = 8 };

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

// The scheduler's own total of CPU time is up to a tick old, so this adds the present stretch to the total at
// its start. Only the normal scheduling classes keep that.
__noinline int read_clocks(struct it_clocks* out, __u64 time_ns) {
  const struct task_struct* task = bpf_get_current_task_btf();
  if (!out) {
    return 0;
  }
  *out = (struct it_clocks){};
  const unsigned policy = task->policy;
  if (bpf_core_field_exists(task->sched_info.run_delay) &&
      (policy == SCHED_NORMAL || policy == SCHED_BATCH || policy == SCHED_IDLE)) {
    out->cpu_ns = (task->se.prev_sum_exec_runtime + time_ns - task->sched_info.last_arrival) | 1;
    out->run_queue_ns = task->sched_info.run_delay;
    out->throttled_ns = throttled_ns(task);
    out->switches = task->nvcsw + task->nivcsw;
    out->major_faults = task->maj_flt;
    out->minor_faults = task->min_flt;
  }
  return 0;
}
