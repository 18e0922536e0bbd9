// The one contract between the BPF programs, user space and the JVM agent. All are built from this header at
// once, so it has no version; the size assertions keep the two compilers in agreement.
#pragma once

#include <linux/types.h>

enum {
  IT_RING_BYTES = 16 << 20,
  // As the ring fills, new operators are refused first, then other new calls, then the ends of calls and what
  // names a model, and last a fork or an exit. So a flood costs whole calls, and confuses nothing else.
  IT_RING_BYTES_FOR_DETAIL = 12 << 20,
  IT_RING_BYTES_FOR_CALLS = 14 << 20,
  IT_RING_BYTES_FOR_ENDS = 15 << 20,
  IT_MAX_PROCESSES = 8192,
  IT_MAX_SITES = 65536,
  IT_MAX_READ_SETS = 1024,
  IT_MAX_OPEN_CALLS = 32768,
  IT_MAX_LOADS = 4,
  IT_MAX_DIMS = 8,
  IT_MAX_INPUTS = 16,
  IT_MAX_TEXT = 4096,
  IT_MAX_NAME = 192,
  IT_MAX_CALLERS = 64,
  IT_MAX_RUNS = 256,
  IT_MAX_TOKENS = 16384,
  IT_MAX_TYPE_NAME = 48,
  IT_MAX_TYPE_NAMES = 256,
  IT_MAX_KNOWN_OBJECTS = 16384,
  // After a pause this long, a trap finds little of what it needs in the CPU's own caches.
  IT_COLD_AFTER_NS = 1000000,
};

// ---- What user space tells the programs ----

// Whether processes are found as they map a runtime, and not given. Probes on a whole file fire in any.
enum it_discovery { IT_GIVEN, IT_IN_CGROUP, IT_EVERYWHERE };

struct it_config {
  __s64 clock_offset_ns;  // of the tracer's time namespace
  __u32 pid_namespace;    // inode number of the tracer's, or 0 for the host's
  __u8 follow_children;
  __u8 hold;              // stop a process until its new code is probed
  __u8 stop_key_ignored;  // SIGTSTP was ignored already when the tracer started
  __u8 gpu;
  __u64 discovery;
  __u64 address_mask;  // the bits that a user address can have
};

enum it_field {
  IT_HANDLE,
  IT_OWNER,
  IT_ITEMS,
  IT_PATH,
  IT_KEEP,
  IT_RESULT,
  IT_NAME,
  IT_NODE,
  IT_TOKEN,
  IT_RANK,
  IT_STORED_FIELDS,
  // These only lead to the shape.
  IT_DIMS = IT_STORED_FIELDS,
  IT_INPUTS,
  IT_INPUTS_END,
  IT_FIELDS
};
// A further bit of it_values.valid: the inputs differ in their first dimension.
enum { IT_MIXED_INPUTS = IT_FIELDS };
// What IT_DIMS points to: 64-bit sizes, a tensorflow::TensorShape or a c10::TensorImpl.
enum it_shape { IT_SHAPE_ARRAY, IT_SHAPE_PACKED, IT_SHAPE_TENSOR_IMPL };
enum it_moment { IT_NEVER, IT_AT_ENTRY, IT_AT_EXIT };
// Origins 0 to 7 are the argument registers.
enum it_origin { IT_STRUCT_RETURN = 8, IT_STACK_POINTER, IT_RETURN_VALUE, IT_ORIGINS };

// value = origin + offsets[0]; then, `loads` times, value = *value + the next offset.
// Offset number `stride_at` grows by `stride` for each input.
struct it_read {
  __u8 moment;
  __u8 origin;
  __u8 loads;
  __u8 bytes;  // 8, or 4 or 1 for a signed number
  __u16 stride;
  __u16 stride_at;
  __s32 offsets[IT_MAX_LOADS + 1];
};

struct it_read_set {
  struct it_read reads[IT_FIELDS];
  __u16 shape;
  __u16 keeps_zero;  // a call is kept if IT_KEEP is zero, and not the other way round
};

// One instruction can serve several purposes. An open call keeps the low 16 bits.
enum it_action {
  IT_READS_AT_EXIT = 1 << 0,  // with IT_ENTER
  IT_THROW = 1 << 1,
  IT_CATCH = 1 << 2,
  IT_ENTER = 1 << 3,  // a call begins
  IT_MARK = 1 << 4,   // report the hit; no exit will follow
  IT_RETURN = 1 << 5,
  IT_DEPART = 1 << 6,        // a jump to unknown code
  IT_TAIL_CALLS = 1 << 7,    // with IT_ENTER: the function may continue in another
  IT_WAKE = 1 << 8,          // with IT_ENTER: user space should look at the target while the call lasts
  IT_NAMES_MODEL = 1 << 9,   // a load, link or release, on which later calls depend
  IT_STACK = 1 << 10,        // with IT_ENTER: report the callers
  IT_SEQUENCES = 1 << 11,    // with IT_ENTER: IT_NODE leads to a llama_batch
  IT_PYTHON = 1 << 12,       // with IT_ENTER: CPython calls an object, or a method of one
  IT_UNFILTERED = 1 << 13,   // with IT_ENTER: report every call, whatever the catalog would leave out
  IT_WAKE_IF_NEW = 1 << 14,  // like IT_WAKE, for the first call with each handle
  IT_DETAIL = 1 << 15,       // serves the operators or the GPU. With IT_PYTHON: report submodules too
  IT_GPU_BATCH = 1 << 16,    // the CUPTI agent's marker
  IT_SIGN = 1 << 17,         // a runtime is at work whose models are called from Python
  IT_JAVA = 1 << 18,         // the JVM agent's marker
  IT_LOADER = 1 << 19,
  IT_EARLY_EXIT = 1 << 20,  // a jump after which a return may follow at once
  IT_OPERATOR = 1 << 21,    // with IT_ENTER or IT_MARK: only while operators are wanted
  IT_STEPPED = 1 << 22,     // the kernel does not emulate the instruction
};

enum { IT_UNCONDITIONAL = 0xff, IT_NO_REGISTER = 0xffff };

// Registers are byte offsets into pt_regs. `inside_*` bound the function, relative to the jump.
struct it_jump {
  __s32 displacement;
  __s32 inside_start;
  __s32 inside_end;
  __u16 base;
  __u16 index;
  __u8 scale;
  __u8 in_memory;
  __u8 condition;
  __u8 unused;
};

enum it_derivation { IT_KNOWN = 1, IT_IN_MEMORY = 2, IT_NARROW = 4 };

// A register plus `offset`, or what is at that address.
struct it_derived {
  __s32 offset;
  __u16 base;
  __u16 how;
};

// What they will be at the return. Without a known stack pointer none follows.
struct it_early_exit {
  struct it_derived sp;
  struct it_derived result;
};

// Chosen by the attach cookie, which is also the site's id in records.
struct it_site {
  __u32 actions;
  __u32 read_set;          // 0 for none
  __s32 stack_correction;  // added to the stack pointer to give the one at the function's entry
  __s32 loader_state;      // where r_debug.r_state is, relative to the site; 0 if unknown
  struct it_jump jump;
  struct it_early_exit early[2];  // for when the jump is not taken, and for when it is
  __u16 python_minor;             // 11 for CPython 3.11
  __u16 python_method;            // the site is method_vectorcall, and not slot_tp_call
};

// The key of the map of the Python types and methods that the catalog names.
struct it_type_name {
  union {
    char text[IT_MAX_TYPE_NAME];
    __u64 words[IT_MAX_TYPE_NAME / 8];
  };
};

// Tells a Python type from an earlier one at its address. Never zero.
static inline __u64 it_digest(const struct it_type_name* name) {
  __u64 digest = 0;
  for (int index = 0; index < IT_MAX_TYPE_NAME / 8; index++) {
    digest = (digest ^ (digest >> 29) ^ name->words[index]) * 0x9e3779b97f4a7c15;
  }
  return digest | 1;
}

// Its value. The low 16 bits are the read set that gives an input's shape.
enum it_type_use {
  IT_TYPE_MODEL = 1 << 16,
  IT_TYPE_SYMBOLIC = 1 << 17,
  IT_MODEL_METHOD = 1 << 18,
  IT_TYPE_NOT_IN_LISTS = 1 << 19
};

// The key of the map of what has been seen in a target: a handle, or a Python type with its name's digest.
struct it_object {
  __u64 pid;
  __u64 address;
  __u64 tag;
};

// Its value. From IT_FIRST_RUNTIME on, it is the same for all the model classes of one runtime.
enum it_verdict { IT_UNDECIDED, IT_NO_MODEL, IT_FIRST_RUNTIME };

// The value of the map of traced processes.
struct it_process {
  __u8 opted_out;
  __u8 hold_at_start;
  __u16 awaits_sign;
  __s32 python_calls_left;  // until user space is asked whether that probe is worth its cost; 0 for never
};

// The key of the map of holds. An entry lasts from just before the SIGSTOP until after the SIGCONT.
struct it_hold {
  __s64 time_ns;  // of the record that reports it
  __u64 pid;
};

// ---- What the programs tell user space ----

struct it_state {
  __u64 lost_call_records;
  __u64 lost_process_records;
  __u64 lost_gpu_records;
  __s64 enabled_ns;    // calls from before this may have ended unseen
  __s32 unborn_holds;  // children that are to be held before their first instruction
  __u32 enabled;       // calls are reported only while user space keeps this set
  __u64 with_operators;
};

// Totals for one CPU.
struct it_hits {
  __u64 count;
  __u64 stepped;
  __u64 program_ns;
  __u64 cooling_ns;  // the pauses before the hits, each up to IT_COLD_AFTER_NS
  __s64 last_ns;
};

// The file behind a mapping, which on an overlay file system is that of one of its layers.
struct it_real_file {
  __u64 identity;  // the same for as long as the file is open
  __u64 inode;
  __u64 device;
};

enum it_kind {
  IT_RECORD_ENTRY,
  IT_RECORD_MARK,
  IT_RECORD_RETURN,
  IT_RECORD_DEPARTURE,
  IT_RECORD_JAVA,
  IT_RECORD_TOKENS,  // comes before the entry that has its time
  IT_RECORD_THROW,
  IT_RECORD_CATCH,
  IT_RECORD_THREAD_EXIT,
  IT_RECORD_FORK,  // `pid` is the child
  IT_RECORD_EXEC,
  IT_RECORD_NEW_CODE,
  IT_RECORD_PROCESS_EXIT,
  // `sp` and `link` hold its name, and `site` its parent if their cgroups are the same.
  IT_RECORD_FOUND,
  IT_RECORD_MOVED,  // `pid` has changed its cgroup
  IT_RECORD_SIGN,
  IT_RECORD_PYTHON_SPENT,
};

enum it_flag {
  IT_HELD = 1 << 0,           // the process is stopped, or (after a fork) about to be
  IT_SHARES_MEMORY = 1 << 1,  // a vfork child, which has no code of its own until it execs
  IT_NEW_LEADER = 1 << 2,     // a thread other than the main one called exec
  IT_UNLOADING = 1 << 3,      // the loader is about to remove code, not add it
  IT_GROUP_EXIT = 1 << 4,     // the thread exits because its whole process does
  IT_NEW_TYPE = 1 << 5,       // user space has yet to say whether this Python type is a model's
  IT_SUBMODULE = 1 << 6,      // a Python call within one of the same runtime
  IT_HAS_CLOCKS = 1 << 7,     // an it_clocks follows the record
  IT_WAS_STEPPED = 1 << 8,
};

// Pids are as the tracer's namespace sees them.
struct it_header {
  __s64 time_ns;
  __u64 sp;
  // Entry: the return address. Exit: the time of the latest entry at this stack pointer.
  // Throw and catch: the exception object. Fork: the parent's pid.
  __u64 link;
  __u32 pid;
  __u32 tid;
  __u32 site;  // for an exit, the entry site whose reads were made
  __u16 kind;
  __u16 flags;
};

// Running totals of the thread. Only their differences mean anything, and none if `cpu_ns` is zero.
struct it_clocks {
  __u64 cpu_ns;
  __u64 run_queue_ns;
  __u64 throttled_ns;  // of its cgroup and those above, added over CPUs
  __u32 switches;
  __u32 major_faults;
  __u64 minor_faults;
};

enum it_java_kind {
  IT_JAVA_METHOD,   // defines `method`: `text` is its name, and `value` the line of the rule that chose it
  IT_JAVA_MODEL,    // defines `model`: `text` is a name, a newline and a path, either of which may be empty
  IT_JAVA_PROBLEM,  // `text` says what could not be wrapped
  IT_JAVA_BEGIN,    // `value` is the batch size, or negative
  IT_JAVA_END,
  IT_JAVA_TIMED,  // a whole call, which ends now and took `value` nanoseconds
  IT_JAVA_PAUSE,  // likewise for a garbage collection that stopped every Java thread
};

// What Agent_OnAttach returns.
enum it_agent_result { IT_AGENT_OK, IT_AGENT_NO_CAPABILITY, IT_AGENT_NO_CLASSES, IT_AGENT_NOT_ENABLED };

// The argument of the JVM agent's marker. Ids are the agent's own, and 0 means "none".
struct it_java_message {
  __u32 kind;
  __u32 method;
  __u32 model;
  __u32 threw;
  __u64 span;
  __u64 parent;
  __u64 handle;
  __s64 value;
  __u64 text;
};

struct it_values {
  __u64 valid;  // a bit for each field that could be read
  __u64 fields[IT_STORED_FIELDS];
  union {
    __s64 dims[IT_MAX_DIMS];
    struct it_java_message java;
  };
};

// A record is a prefix of this: the header, then values if its site reads any, then text if it reads a path.
struct it_record {
  struct it_header header;
  struct it_values values;
  __u64 directory_inode;  // of the working directory, which a relative path starts from
  char text[IT_MAX_TEXT];
};

// The other kinds of record are told apart by their sizes. This one ends before `count` if it has no stack.
struct it_named_record {
  struct it_header header;
  struct it_values values;
  char name[IT_MAX_NAME];
  char node[IT_MAX_NAME];
  __u64 count;
  __u64 callers[IT_MAX_CALLERS];
};

struct it_python_frame {
  __u64 code;
  __u64 self_type;  // of its first variable; 0 if that is the object being called
};

struct it_python_record {
  struct it_header header;
  struct it_values values;
  __u64 count;
  struct it_python_frame frames[IT_MAX_CALLERS];
};

// Neighbouring tokens of one sequence.
struct it_run {
  __s32 sequence;
  __s32 position;  // of the first, or -1
  __u16 tokens;
  __u16 outputs;  // those for which the caller wants a result
};

struct it_token_record {
  struct it_header header;
  __u32 count;
  __u32 is_partial;
  struct {
    __s32 tokens;
    __u64 ids, embeddings, positions, sequence_counts, sequences, outputs;
  } batch;  // a llama_batch. Its tokens are never read
  struct it_run runs[IT_MAX_RUNS];
};

#ifdef __cplusplus
#define IT_ASSERT_SIZE(type, bytes) static_assert(sizeof(struct type) == (bytes))
#else
#define IT_ASSERT_SIZE(type, bytes) _Static_assert(sizeof(struct type) == (bytes), #type)
#endif

IT_ASSERT_SIZE(it_config, 32);
IT_ASSERT_SIZE(it_read, 28);
IT_ASSERT_SIZE(it_site, 72);
IT_ASSERT_SIZE(it_state, 48);
IT_ASSERT_SIZE(it_header, 40);
IT_ASSERT_SIZE(it_values, 152);
IT_ASSERT_SIZE(it_java_message, 56);
