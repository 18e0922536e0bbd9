// Reads the objects and frames of CPython 3.11 to 3.14. The functions are global, so that the verifier walks
// each once.
#pragma once

#include "common.h"
#include "output.h"

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, IT_MAX_TYPE_NAMES);
  __type(key, struct it_type_name);
  __type(value, __u32);
} type_names SEC(".maps");

enum {
  OB_TYPE = 8,
  OB_SIZE = 16,
  TP_NAME = 24,
  TP_BASICSIZE = 32,
  TP_FLAGS = 168,
  TP_BASE = 256,
  TP_MRO = 344
};
enum { HEAP_TYPE = 1 << 9, HAS_GC = 1 << 14, IS_LIST = 1 << 25, IS_TUPLE = 1 << 26, IS_DICT = 1 << 29 };

static __always_inline __u64 type_of(__u64 object) {
  return word_at(object + OB_TYPE);
}

static __always_inline __u64 tuple_item(__u64 tuple, __u64 index, __u32 minor) {
  return word_at(tuple + (minor >= 14 ? 32 : 24) + (index * 8));
}

// Zero past the end, and for an instance's dictionary, which keeps its values elsewhere.
__noinline __u64 dict_value(__u64 dict, __u64 index) {
  const __u64 keys = word_at(dict + 32);
  if (word_at(dict + 40) != 0 || index >= word_at(keys + 24)) {
    return 0;
  }
  const __u64 sizes = word_at(keys + 8);
  const __u64 entry_bytes = (sizes >> 16) & 0xff ? 16 : 24;  // with keys that are all strings, no hashes
  return word_at(keys + 32 + (1ULL << ((sizes >> 8) & 63)) + ((index + 1) * entry_bytes) - 8);
}

// An item of a tuple or a dictionary, or the only one of a list. Any other object is its own only item.
__noinline __u64 item_of(__u64 object, __u64 index, __u32 minor) {
  const __u64 flags = word_at(type_of(object) + TP_FLAGS);
  if (flags & IS_DICT) {
    return dict_value(object, index);
  }
  if (flags & IS_TUPLE) {
    return index < word_at(object + OB_SIZE) ? tuple_item(object, index, minor) : 0;
  }
  if (flags & IS_LIST) {
    return index == 0 && word_at(object + OB_SIZE) == 1 ? word_at(word_at(object + 24)) : 0;
  }
  return index == 0 ? object : 0;
}

__noinline __u64 digest_of_name(__u64 address) {
  struct it_type_name name = {};
  bpf_probe_read_user_str(name.text, sizeof(name.text), (const void*)address);
  return it_digest(&name);
}

// The it_type_use of a name.
__noinline __u32 use_of_name(__u64 address) {
  struct it_type_name name = {};
  if (bpf_probe_read_user_str(name.text, sizeof(name.text), (const void*)address) <= 0) {
    // A forked child has none of its libraries' pages at first.
    bpf_copy_from_user(name.text, 1, (const void*)address);
    bpf_probe_read_user_str(name.text, sizeof(name.text), (const void*)address);
  }
  const __u32* use = bpf_map_lookup_elem(&type_names, &name);
  return use ? *use : 0;
}

static __always_inline __u32 use_of_type(__u64 type) {
  return use_of_name(word_at(type + TP_NAME));
}

// A method leads to its function, that to its code, and that to its qualified name.
__noinline __u32 use_of_method(__u64 method, __u32 minor) {
  return use_of_name(word_at(word_at(word_at(method + 16) + 48) + 128) + (minor == 11 ? 48 : 40));
}

static __always_inline __u64 code_of_frame(__u64 frame, __u32 minor) {
  return word_at(frame + (minor == 11 ? 32 : 0)) & ~7ULL;
}

// The innermost frame of `thread`, if that is a PyThreadState.
__noinline __u64 frame_of_thread(__u64 thread, __u32 minor) {
  const __u64 frame =
      minor >= 13 ? word_at(thread + 72) : word_at(word_at(thread + 56) + (minor == 11 ? 8 : 0));
  const __u64 type = frame ? type_of(code_of_frame(frame, minor)) : 0;
  if (!type || type_of(type) != type_of(type_of(type))) {
    return 0;
  }
  char name[8] = {};
  bpf_copy_from_user(name, sizeof("code"), (const void*)word_at(type + TP_NAME));
  return bpf_strncmp(name, sizeof(name), "code") == 0 ? frame : 0;
}

__noinline __u64 frame_from_stack(__u64 sp, __u32 minor) {
  enum { SEARCHED_WORDS = 32 };
  __u64 frame = 0;
  for (__u32 index = 0; index < SEARCHED_WORDS && !frame; index++) {
    frame = frame_of_thread(word_at(sp + (index * sizeof(__u64))), minor);
  }
  return frame;
}

// The thread's state is a thread-local variable, whose place varies by build. But the callers have it at
// hand, in a preserved register or on the stack.
static __always_inline __u64 find_frame(const struct saved_registers* regs, __u32 minor) {
  for (__u32 index = 0; index < PRESERVED_REGISTERS; index++) {
    const __u64 frame =
        frame_of_thread(register_at(regs, (FIRST_PRESERVED_REGISTER + index) * sizeof(__u64)), minor);
    if (frame) {
      return frame;
    }
  }
  return frame_from_stack(regs->sp, minor);
}

// Returns the frame that called it.
__noinline __u64 read_frame(__u64 frame, __u64 callee, __u32 minor, struct it_python_frame* out) {
  if (!out) {
    return 0;
  }
  __u64 self = word_at(frame + (minor >= 14 ? 80 : 72)) & ~7ULL;
  // A variable that a closure shares is in a cell, the one built-in container of this size.
  const __u64 type = type_of(self);
  if (word_at(type + TP_BASICSIZE) == 24 && (word_at(type + TP_FLAGS) & (HEAP_TYPE | HAS_GC)) == HAS_GC) {
    self = word_at(self + 16);
  }
  out->code = code_of_frame(frame, minor);
  out->self_type = self == callee ? 0 : type_of(self);
  return word_at(frame + (minor == 11 ? 48 : 8));
}
