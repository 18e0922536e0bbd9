// The program behind every uprobe. It reports entries and exits; user space pairs them.
#pragma once

#include "common.h"
#include "discovery.h"
#include "gpu.h"
#include "holds.h"
#include "open_calls.h"
#include "output.h"
#include "python_calls.h"
#include "sequences.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, IT_MAX_SITES);
  __type(key, __u32);
  __type(value, struct it_site);
} sites SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct it_hits);
} hits SEC(".maps");

// Reading the clock costs too, so one hit in seven stands for all: an odd number, since hits come in pairs. A
// program that slept or was preempted has not cost the target all that time.
__noinline int count_hit(__u32 actions, __s64 began_ns) {
  enum { ONE_IN = 7, LONGEST_NS = 20000 };
  const __u32 only = 0;
  struct it_hits* totals = bpf_map_lookup_elem(&hits, &only);
  if (!totals) {
    return 0;
  }
  totals->stepped += actions & IT_STEPPED ? 1 : 0;
  const __s64 pause_ns = began_ns > totals->last_ns ? began_ns - totals->last_ns : 0;
  totals->cooling_ns += pause_ns < IT_COLD_AFTER_NS ? pause_ns : IT_COLD_AFTER_NS;
  totals->last_ns = began_ns;
  if ((__u32)++totals->count % ONE_IN == 0) {
    const __u64 taken_ns = now_ns() - began_ns;
    totals->program_ns += ONE_IN * (taken_ns < LONGEST_NS ? taken_ns : LONGEST_NS);
  }
  return 0;
}

// Returns whether a record was sent.
static __always_inline bool output_entry(struct saved_registers* regs, struct call_record* record,
                                         __u16 actions, bool with_values) {
  const struct it_values* values = &record->values;
  if ((values->valid & (1 << IT_KEEP)) && !values->fields[IT_KEEP] && !(actions & IT_UNFILTERED)) {
    return false;
  }
  if ((actions & IT_WAKE_IF_NEW) && verdict_on(record->header.pid, values->fields[IT_HANDLE], 0) < 0) {
    actions |= IT_WAKE;
  }
  if ((actions & IT_SEQUENCES) && (values->valid & (1 << IT_NODE))) {
    output_sequences(record);
    record->values.valid &= ~(1 << IT_NODE);
  }
  return output(record, with_values, actions, frame_pointer(regs));
}

static __always_inline void enter(struct saved_registers* regs, const struct it_site* site,
                                  struct call_record* record) {
  struct it_header* header = &record->header;
  struct open_call call = {.site = header->site, .read_set = site->read_set, .actions = site->actions};
  save_arguments(call.origins.values, regs);
  call.origins.values[IT_STACK_POINTER] = header->sp;
  if (call.read_set) {
    read_values(call.read_set, IT_AT_ENTRY, &call.origins, &record->values);
  }
  header->kind = call.actions & IT_ENTER ? IT_RECORD_ENTRY : IT_RECORD_MARK;
  header->link = call.return_address = return_address(regs, header->sp);
  call.entry_ns = header->time_ns;
  const bool sent = call.actions & IT_PYTHON ? output_python(regs, site, record, &call.origins)
                                             : output_entry(regs, record, call.actions, call.read_set != 0);
  if (!(call.actions & IT_ENTER)) {
    return;
  }
  const struct call_key key = {.sp = header->sp, .pid = header->pid};
  struct call_slot* slot = slot_of(&key);
  if (!sent) {
    forget_call(slot, &key);
    return;
  }
  // After a tail call, the reads to be made at the exit are still those of the function that made it.
  struct open_call* caller = find_call(slot, &key);
  if (caller && caller->read_set && (caller->actions & IT_TAIL_CALLS) && caller->site != call.site &&
      caller->return_address == call.return_address) {
    caller->entry_ns = call.entry_ns;
  } else {
    keep_call(slot, &key, &call);
  }
}

// `early` is null at the return itself.
static __always_inline void leave(struct saved_registers* regs, struct call_record* record, __u16 kind,
                                  const struct it_early_exit* early) {
  struct it_header* header = &record->header;
  const struct call_key key = {.sp = header->sp, .pid = header->pid};
  struct call_slot* slot = slot_of(&key);
  struct open_call* call = find_call(slot, &key);
  // With another return address, the open call was left by longjmp and this is a later one's exit.
  if (!call || call->return_address != return_address(regs, header->sp)) {
    return;
  }
  const bool reads = (call->actions & IT_READS_AT_EXIT) && kind == IT_RECORD_RETURN;
  // The jump is then probed for another function's sake, and this one's return has its own probe.
  if (reads && early && !(early->result.how & IT_KNOWN)) {
    return;
  }
  header->kind = kind;
  header->link = call->entry_ns;
  header->site = call->site;
  header->flags &= IT_WAS_STEPPED;
  record->values = (struct it_values){};
  if (reads) {
    call->origins.values[IT_RETURN_VALUE] = early ? derive(regs, &early->result) : return_value(regs);
    read_values(call->read_set, IT_AT_EXIT, &call->origins, &record->values);
  }
  forget_call(slot, &key);
  output(record, record->values.valid != 0, 0, 0);
}

static __always_inline void consider_exit(struct saved_registers* regs, const struct it_site* site,
                                          struct call_record* record) {
  const struct it_early_exit* early = NULL;
  __u16 kind = IT_RECORD_RETURN;
  if (site->actions & IT_EARLY_EXIT) {
    early = site->jump.condition == IT_UNCONDITIONAL || condition_holds(regs, site->jump.condition)
                ? &site->early[1]
                : &site->early[0];
    early = early->sp.how & IT_KNOWN ? early : NULL;
  }
  if (early) {
    record->header.sp = derive(regs, &early->sp);
  } else if ((site->actions & IT_DEPART) && jump_leaves(regs, &site->jump)) {
    record->header.sp = regs->sp;
    kind = IT_RECORD_DEPARTURE;
  } else if (!(site->actions & IT_RETURN)) {
    return;
  }
  leave(regs, record, kind, early);
}

static __always_inline void report_unwinding(struct saved_registers* regs, struct call_record* record,
                                             __u16 kind) {
  record->header.kind = kind;
  record->header.link = first_argument(regs);
  output(record, false, 0, 0);
}

static __always_inline void report_java(struct saved_registers* regs, struct call_record* record) {
  struct it_java_message* message = &record->values.java;
  if (bpf_probe_read_user(message, sizeof(*message), (const void*)first_argument(regs)) != 0) {
    return;
  }
  // Methods are defined as they are wrapped, which is before the trace starts.
  if (!state.enabled && !message->text) {
    return;
  }
  record->header.kind = IT_RECORD_JAVA;
  record->values.fields[IT_PATH] = message->text;
  record->values.valid = message->text ? 1 << IT_PATH : 0;
  output(record, true, message->kind == IT_JAVA_BEGIN || message->kind == IT_JAVA_TIMED ? IT_ENTER : 0, 0);
}

// The loader calls its debugger hook before and after each change. Only afterwards is every library that
// was needed mapped, and no constructor has run yet.
static __always_inline void report_loader(struct saved_registers* regs, const struct it_site* site,
                                          __u32 pid) {
  enum { RT_ADD = 1, RT_DELETE = 2 };
  __u32 changing = 0;
  if (site->loader_state != 0) {
    bpf_probe_read_user(&changing, sizeof(changing), (const void*)(regs->ip + site->loader_state));
  }
  struct it_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (process && changing != RT_ADD) {
    report_new_code(process, IT_RECORD_NEW_CODE, changing == RT_DELETE ? IT_UNLOADING : 0);
  }
}

static __always_inline void act(struct saved_registers* regs, const struct it_site* site,
                                struct call_record* record) {
  const __u32 actions = site->actions;
  struct it_header* header = &record->header;
  identify_current(header);
  if (config.discovery != IT_GIVEN && !admit(header->pid, actions)) {
    return;
  }
  header->sp = regs->sp + site->stack_correction;
  header->flags = actions & IT_STEPPED ? IT_WAS_STEPPED : 0;
  if (actions & IT_LOADER) {
    report_loader(regs, site, header->pid);
  }
  if (config.gpu && (actions & (IT_ENTER | IT_JAVA))) {
    note_thread(header->pid, header->tid);
  }
  if (actions & IT_JAVA) {
    report_java(regs, record);
  } else if (actions & IT_GPU_BATCH) {
    report_gpu_batch(first_argument(regs), header->pid, header->tid);
  } else if (state.enabled) {
    if (actions & (IT_THROW | IT_CATCH)) {
      report_unwinding(regs, record, actions & IT_THROW ? IT_RECORD_THROW : IT_RECORD_CATCH);
    }
    if ((actions & (IT_ENTER | IT_MARK)) &&
        (state.with_operators || (actions & (IT_OPERATOR | IT_UNFILTERED)) != IT_OPERATOR)) {
      enter(regs, site, record);
    }
    consider_exit(regs, site, record);
  }
}

// A site without a purpose serves to measure the trap alone.
static __always_inline int on_site(struct saved_registers* regs) {
  struct call_record record = {.header = {.time_ns = now_ns(), .site = bpf_get_attach_cookie(regs)}};
  const struct it_site* site = bpf_map_lookup_elem(&sites, &record.header.site);
  if (site) {
    if (site->actions & ~IT_STEPPED) {
      act(regs, site, &record);
    }
    count_hit(site->actions, record.header.time_ns);
  }
  return 0;
}

SEC("uprobe.s")
int on_multi_site(struct saved_registers* regs) {
  return on_site(regs);
}

SEC("uprobe.s")
int on_perf_site(struct saved_registers* regs) {
  return on_site(regs);
}
