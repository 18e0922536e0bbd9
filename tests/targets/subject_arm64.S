// Shapes of code that a compiler cannot be relied on to produce. See subject.cpp.
#define BEGIN(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

.text

BEGIN(sizeless)
  .cfi_startproc
  add x0, x0, #5
  ret
  .cfi_endproc

BEGIN(sizeless_without_frame)
  add x0, x0, #6
  ret

// The kernel refuses a probe on the instructions of branch protection.
BEGIN(starts_unprobeable)
  hint #34  // bti c
  hint #25  // paciasp
  stp x29, x30, [sp, #-16]!
  add x0, x0, #7
  ldp x29, x30, [sp], #16
  hint #29  // autiasp
  ret
END(starts_unprobeable)

// The constant decodes as a return, and a breakpoint on it would change the result.
BEGIN(holds_data)
  ldr w0, 1f
  ret
1:
  .long 0xd65f03c0
END(holds_data)

BEGIN(loops_to_entry)
1:
  subs x0, x0, #1
  b.gt 1b
  ret
END(loops_to_entry)

// An odd argument leaves for code whose bounds are unknown.
BEGIN(conditional_tail)
  tbnz x0, #0, 1f
  ret
END(conditional_tail)
1:
  add x0, x0, #1
  ret

// A switch with no frame has the stack pointer of a tail call.
BEGIN(frameless_switch)
  .cfi_startproc
  and x0, x0, #1
  adr x1, .Leven
  add x1, x1, x0, lsl #3
  br x1
.Leven:
  mov x0, #10
  ret
  mov x0, #11
  ret
  .cfi_endproc
END(frameless_switch)

.section .note.GNU-stack, "", %progbits
