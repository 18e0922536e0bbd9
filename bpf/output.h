// Puts the record of a call into the ring, or counts it as lost.
#pragma once

#include "clocks.h"
#include "registers.h"

struct call_record {
  struct it_header header;
  struct it_values values;
};

// `size` leaves out the clocks, and is a constant.
static __always_inline void* reserve_call(__u64 size) {
  return bpf_ringbuf_reserve(&records, size + sizeof(struct it_clocks), 0);
}

static __always_inline void submit_call(struct it_header* header, __u64 size, __u64 wakeup) {
  header->flags |= IT_HAS_CLOCKS;
  read_clocks((struct it_clocks*)((char*)header + size), header->time_ns);
  bpf_ringbuf_submit(header, wakeup);
}

static __always_inline bool output_plain(const struct call_record* record, __u64 size, __u64 wakeup) {
  struct it_header* out = reserve_call(size);
  if (!out) {
    return false;
  }
  __builtin_memcpy(out, record, size);
  submit_call(out, size, wakeup);
  return true;
}

// Faults in the pages of a string that the target has not touched yet, such as a literal. That can sleep, so
// it is done before the ring is reserved, where it would stall every other record.
static __always_inline void fault_in(__u64 address, __u64 size) {
  char byte = 0;
  bpf_copy_from_user(&byte, 1, (const void*)address);
  bpf_copy_from_user(&byte, 1, (const void*)(address + size - 1));
}

static __always_inline bool output_with_text(const struct call_record* record) {
  const __u64 address = record->values.fields[IT_PATH];
  fault_in(address, IT_MAX_TEXT);
  struct it_record* out = reserve_call(sizeof(*out));
  if (!out) {
    return false;
  }
  __builtin_memcpy(out, record, sizeof(*record));
  struct task_struct* task = current_task();
  out->directory_inode = BPF_CORE_READ(task, fs, pwd.dentry, d_inode, i_ino);
  if (bpf_probe_read_user_str(out->text, sizeof(out->text), (const void*)address) <= 0) {
    out->values.valid &= ~(1 << IT_PATH);
  }
  submit_call(&out->header, sizeof(*out), BPF_RB_FORCE_WAKEUP);
  return true;
}

static __always_inline void copy_name(char* name, const struct it_values* values, enum it_field field) {
  name[0] = 0;
  if (values->valid & (1 << field)) {
    bpf_probe_read_user_str(name, IT_MAX_NAME, (const void*)values->fields[field]);
  }
}

static __always_inline struct it_named_record* reserve_named(const struct call_record* record, __u64 size) {
  if (record->values.valid & (1 << IT_NAME)) {
    fault_in(record->values.fields[IT_NAME], 1);
  }
  struct it_named_record* out = reserve_call(size);
  if (out) {
    __builtin_memcpy(out, record, sizeof(*record));
    copy_name(out->name, &record->values, IT_NAME);
    copy_name(out->node, &record->values, IT_NODE);
  }
  return out;
}

static __always_inline bool output_with_names(const struct call_record* record) {
  struct it_named_record* out = reserve_named(record, __builtin_offsetof(struct it_named_record, count));
  if (!out) {
    return false;
  }
  submit_call(&out->header, __builtin_offsetof(struct it_named_record, count), BPF_RB_NO_WAKEUP);
  return true;
}

// Follows frame pointers. The kernel's own walk would skip the caller, whose frame a function's first
// instruction has yet to link.
static __always_inline bool output_with_stack(const struct call_record* record, __u64 frame) {
  struct it_named_record* out = reserve_named(record, sizeof(*out));
  if (!out) {
    return false;
  }
  out->callers[0] = record->header.link;
  __u64 count = 1;
  for (__u64 below = record->header.sp; count < IT_MAX_CALLERS && frame >= below; count++) {
    __u64 saved[2] = {};
    if (bpf_probe_read_user(saved, sizeof(saved), (const void*)frame) != 0) {
      break;
    }
    out->callers[count] = plain_address(saved[1]);
    below = frame + sizeof(saved);
    frame = saved[0];
  }
  out->count = count;
  submit_call(&out->header, sizeof(*out), BPF_RB_NO_WAKEUP);
  return true;
}

static __always_inline bool has_room(__u16 actions) {
  const bool is_new_call = (actions & (IT_ENTER | IT_NAMES_MODEL)) == IT_ENTER;
  const __u64 limit = actions & IT_DETAIL ? IT_RING_BYTES_FOR_DETAIL
                      : is_new_call       ? IT_RING_BYTES_FOR_CALLS
                                          : IT_RING_BYTES_FOR_ENDS;
  return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < limit;
}

static __always_inline bool count_if_lost(bool sent) {
  if (!sent) {
    __sync_fetch_and_add(&state.lost_call_records, 1);
  }
  return sent;
}

// Records normally wake nobody: a wake-up costs more than the probe does, and user space polls.
// `frame` is the frame pointer, for IT_STACK. Returns 1 if the record was sent.
__noinline int output(const struct call_record* record, __u32 with_values, __u32 actions, __u64 frame) {
  if (!record || !has_room(actions)) {
    return count_if_lost(false);
  }
  if (record->values.valid & (1 << IT_PATH)) {
    return count_if_lost(output_with_text(record));
  }
  if (actions & IT_STACK) {
    return count_if_lost(output_with_stack(record, frame));
  }
  if (record->values.valid & (1 << IT_NAME | 1 << IT_NODE)) {
    return count_if_lost(output_with_names(record));
  }
  const __u64 wakeup = actions & IT_WAKE ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
  return count_if_lost(with_values ? output_plain(record, sizeof(*record), wakeup)
                                   : output_plain(record, sizeof(record->header), wakeup));
}
