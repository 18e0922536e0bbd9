// The few kernel types that the programs use. CO-RE finds each field's real place when they are loaded, so
// the build needs no kernel's BTF.
#pragma once

#include <linux/types.h>

#if defined(__TARGET_ARCH_x86)
struct saved_registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp;
};
#elif defined(__TARGET_ARCH_arm64)
struct saved_registers {
  __u64 x[31], sp, ip;
};
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
  unsigned int flags;
  struct pid* pids[4];
};

struct sigaction {
  void (*sa_handler)(int);
  unsigned long sa_flags;
};

struct k_sigaction {
  struct sigaction sa;
};

struct sighand_struct {
  struct k_sigaction action[64];
};

struct super_block {
  unsigned int s_dev;
};

struct inode {
  unsigned long i_ino;
  struct super_block* i_sb;
};

struct qstr {
  const unsigned char* name;
};

struct dentry {
  struct qstr d_name;
  struct inode* d_inode;
};

struct path {
  struct dentry* dentry;
};

struct file {
  struct path f_path;
  struct inode* f_inode;
};

struct vm_area_struct {
  struct file* vm_file;
};

struct fs_struct {
  struct path pwd;
};

struct mm_struct {
  struct file* exe_file;
};

struct rq {
  __u64 clock;
  __u64 clock_task;
};

struct cfs_rq {
  struct rq* rq;
};

struct sched_entity {
  __u64 exec_start;
  __u64 sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};

struct sched_info {
  unsigned long long run_delay;
};

struct cfs_bandwidth {
  __u64 throttled_time;
};

struct task_group {
  struct task_group* parent;
  struct cfs_bandwidth cfs_bandwidth;
};

struct task_struct {
  struct sched_entity se;
  struct sched_info sched_info;
  struct task_group* sched_task_group;
  unsigned long nvcsw;
  unsigned long nivcsw;
  unsigned long min_flt;
  unsigned long maj_flt;
  int pid;
  int tgid;
  char comm[16];
  struct mm_struct* mm;
  struct fs_struct* fs;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
  struct sighand_struct* sighand;
  struct css_set* cgroups;
};

#pragma clang attribute pop
