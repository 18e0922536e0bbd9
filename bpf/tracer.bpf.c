// The BPF object: one program for all uprobes, and those that find and follow processes.
//
// Linux 6.1 rounds each frame up to 32 bytes and allows 512 in all. The uprobe program's own takes 384, which
// leaves room for four levels of calls; clang's -fstack-usage shows the sizes.
#include "calls.h"
#include "lifecycle.h"

// The helpers that read a target's memory are open only to programs with a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual BSD/GPL";
