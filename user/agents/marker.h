// What the agents have in common: a function that does nothing, which BPF probes, and a semaphore.
#pragma once

#define EXPORTED __attribute__((visibility("default")))

// A tracer checks the version in a symbol's name before it uses an agent, which cannot be unloaded.
#define JOIN(left, right) left##right
#define DEFINE_VERSION(prefix, version) EXPORTED const char JOIN(prefix, version) = 1

// The kernel counts the probes on a marker here, and so tells the agent when the tracer has died. It can do
// that only in a page that comes from the file.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DEFINE_SEMAPHORE(name) EXPORTED volatile unsigned short name __attribute__((section(".data")))

// It starts with an instruction that the kernel emulates, which costs a tenth of one that it steps.
#if defined(__x86_64__)
#define DO_NOTHING "jmp 1f\n1: ret\n"
#else
#define DO_NOTHING "b 1f\n1: ret\n"
#endif
#define DEFINE_MARKER(name)                                                                                \
  __asm__(".pushsection .text\n.globl " #name "\n.protected " #name "\n.type " #name ", %function\n" #name \
          ":\n" DO_NOTHING ".size " #name ", . - " #name "\n.popsection")
