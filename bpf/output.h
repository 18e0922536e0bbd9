// Puts the record of a call into the ring, or counts it as lost.
#pragma once

#include "common.h"
#include "registers.h"

struct call_record {
  struct it_header header;
  struct it_values values;
};

static __always_inline bool output_with_text(const struct call_record* record) {
  const __u64 address = record->values.fields[IT_PATH];
  // Faults in the pages of a string that the target has not touched yet, such as a literal. That can sleep,
  // so it is done before the ring is reserved, where it would stall every other record.
  char byte = 0;
  bpf_copy_from_user(&byte, 1, (const void*)address);
  bpf_copy_from_user(&byte, 1, (const void*)(address + IT_MAX_TEXT - 1));
  struct it_record* out = bpf_ringbuf_reserve(&records, sizeof(*out), 0);
  if (!out) {
    return false;
  }
  __builtin_memcpy(out, record, sizeof(*record));
  struct task_struct* task = current_task();
  out->directory_inode = BPF_CORE_READ(task, fs, pwd.dentry, d_inode, i_ino);
  if (bpf_probe_read_user_str(out->text, sizeof(out->text), (const void*)address) <= 0) {
    out->values.valid &= ~(1 << IT_PATH);
  }
  bpf_ringbuf_submit(out, BPF_RB_FORCE_WAKEUP);
  return true;
}

// Follows frame pointers. The kernel's own walk would skip the caller, whose frame a function's first
// instruction has yet to link.
static __always_inline bool output_with_stack(const struct call_record* record, __u64 frame) {
  struct it_stack_record* out = bpf_ringbuf_reserve(&records, sizeof(*out), 0);
  if (!out) {
    return false;
  }
  __builtin_memcpy(out, record, sizeof(*record));
  out->callers[0] = record->header.link;
  __u64 count = 1;
  for (__u64 below = record->header.sp; count < IT_MAX_CALLERS && frame >= below; count++) {
    __u64 saved[2] = {};
    if (bpf_probe_read_user(saved, sizeof(saved), (const void*)frame) != 0) {
      break;
    }
    out->callers[count] = saved[1];
    below = frame + sizeof(saved);
    frame = saved[0];
  }
  out->count = count;
  bpf_ringbuf_submit(out, BPF_RB_NO_WAKEUP);
  return true;
}

// Records normally wake nobody: a wake-up costs more than the probe does, and user space polls.
// `frame` is the frame pointer, for IT_STACK.
static __noinline bool output(struct call_record* record, bool with_values, __u16 actions, __u64 frame) {
  const bool is_new_call = (actions & (IT_ENTER | IT_NAMES_MODEL)) == IT_ENTER;
  const __u64 wakeup = actions & IT_WAKE ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
  const __u64 limit = is_new_call ? IT_RING_BYTES_FOR_CALLS : IT_RING_BYTES_FOR_ENDS;
  bool sent = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < limit;
  if (sent && (record->values.valid & (1 << IT_PATH))) {
    sent = output_with_text(record);
  } else if (sent && (actions & IT_STACK)) {
    sent = output_with_stack(record, frame);
  } else if (sent) {
    const __u64 size = with_values ? sizeof(*record) : sizeof(record->header);
    sent = bpf_ringbuf_output(&records, record, size, wakeup) == 0;
  }
  if (!sent) {
    __sync_fetch_and_add(&state.lost_call_records, 1);
  }
  return sent;
}
