// The BPF object: one program for all uprobes, and four that follow processes.
#include "calls.h"
#include "lifecycle.h"

// The helpers that read a target's memory are open only to programs with a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual BSD/GPL";
