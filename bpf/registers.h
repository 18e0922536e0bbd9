// The calling convention and jump instructions of the architecture that the programs are built for.
#pragma once

#include "common.h"

static __always_inline bool read_word(__u64* value, __u64 address) {
  return bpf_probe_read_user(value, sizeof(*value), (const void*)address) == 0;
}

// Zero if it cannot be read. A global function, so that its callers need no room on their stacks.
__noinline __u64 word_at(__u64 address) {
  __u64 value = 0;
  read_word(&value, address);
  return value;
}

#if defined(__TARGET_ARCH_x86)

// The registers that a callee must preserve come first in pt_regs.
enum { FIRST_PRESERVED_REGISTER = 0, PRESERVED_REGISTERS = 6 };

static __always_inline void save_arguments(__u64* origins, const struct saved_registers* regs) {
  origins[0] = regs->di;
  origins[1] = regs->si;
  origins[2] = regs->dx;
  origins[3] = regs->cx;
  origins[4] = regs->r8;
  origins[5] = regs->r9;
  origins[IT_STRUCT_RETURN] = regs->di;
}

static __always_inline __u64 return_value(const struct saved_registers* regs) {
  return regs->ax;
}

static __always_inline __u64 first_argument(const struct saved_registers* regs) {
  return regs->di;
}

static __always_inline __u64 frame_pointer(const struct saved_registers* regs) {
  return regs->bp;
}

static __always_inline __u64 plain_address(__u64 address) {
  return address;
}

static __always_inline __u64 return_address(const struct saved_registers* regs, __u64 entry_sp) {
  __u64 address = 0;
  read_word(&address, entry_sp);
  return address;
}

// Condition codes come in pairs, the odd one the opposite of the even one.
static __always_inline bool condition_holds(const struct saved_registers* regs, __u8 code) {
  const __u64 carry = regs->flags & 1;
  const __u64 parity = (regs->flags >> 2) & 1;
  const __u64 zero = (regs->flags >> 6) & 1;
  const __u64 sign = (regs->flags >> 7) & 1;
  const __u64 overflow = (regs->flags >> 11) & 1;
  const __u64 less = sign ^ overflow;
  const __u64 pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 |
                      less << 6 | (less | zero) << 7;
  return ((pairs >> ((code >> 1) & 7)) ^ code) & 1;
}

#elif defined(__TARGET_ARCH_arm64)

enum { FIRST_PRESERVED_REGISTER = 19, PRESERVED_REGISTERS = 10 };

static __always_inline void save_arguments(__u64* origins, const struct saved_registers* regs) {
#pragma unroll
  for (int i = 0; i <= IT_STRUCT_RETURN; i++) {
    origins[i] = regs->x[i];
  }
}

static __always_inline __u64 return_value(const struct saved_registers* regs) {
  return regs->x[0];
}

static __always_inline __u64 first_argument(const struct saved_registers* regs) {
  return regs->x[0];
}

static __always_inline __u64 frame_pointer(const struct saved_registers* regs) {
  return regs->x[29];
}

// With pointer authentication, a function keeps its return address with a signature in the upper bits.
static __always_inline __u64 plain_address(__u64 address) {
  return address & config.address_mask;
}

static __always_inline __u64 return_address(const struct saved_registers* regs, __u64 entry_sp) {
  return plain_address(regs->x[30]);
}

// The planner declines a function with a conditional departure here.
static __always_inline bool condition_holds(const struct saved_registers* regs, __u8 code) {
  return false;
}

#endif

static __always_inline __u64 register_at(const struct saved_registers* regs, __u16 offset) {
  __u64 value = 0;
  if (offset != IT_NO_REGISTER) {
    bpf_probe_read_kernel(&value, sizeof(value), (const char*)regs + offset);
  }
  return value;
}

static __always_inline __u64 derive(const struct saved_registers* regs, const struct it_derived* derived) {
  __u64 value = register_at(regs, derived->base) + derived->offset;
  if (derived->how & IT_IN_MEMORY) {
    const __u64 address = value;
    value = 0;
    bpf_probe_read_user(&value, derived->how & IT_NARROW ? sizeof(__u32) : sizeof(value),
                        (const void*)address);
  }
  return derived->how & IT_NARROW ? (__u32)value : value;
}

static __always_inline bool jump_leaves(const struct saved_registers* regs, const struct it_jump* jump) {
  if (jump->condition != IT_UNCONDITIONAL) {
    return condition_holds(regs, jump->condition);
  }
  if (jump->base == IT_NO_REGISTER && jump->index == IT_NO_REGISTER) {
    return true;
  }
  __u64 target =
      register_at(regs, jump->base) + (register_at(regs, jump->index) * jump->scale) + jump->displacement;
  if (jump->in_memory && !read_word(&target, target)) {
    return true;
  }
  const __s64 distance = (__s64)(target - regs->ip);
  return distance < jump->inside_start || distance >= jump->inside_end;
}
