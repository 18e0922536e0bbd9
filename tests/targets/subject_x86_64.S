// Shapes of code that a compiler cannot be relied on to produce. See subject.cpp.
#define BEGIN(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

.text

BEGIN(sizeless)
  .cfi_startproc
  lea 5(%rdi), %rax
  ret
  .cfi_endproc

BEGIN(sizeless_without_frame)
  lea 6(%rdi), %rax
  ret

// Linux 6.1 would compute a wrong result if the first instruction were probed.
BEGIN(starts_unprobeable)
  vmovq %rdi, %xmm0
  vmovq %xmm0, %rax
  add $7, %rax
  ret
END(starts_unprobeable)

// The constant's bytes decode as returns, and a breakpoint on one would change the result.
BEGIN(holds_data)
  mov 1f(%rip), %eax
  ret
1:
  .long 0xc3c3c3c3
END(holds_data)

BEGIN(jumps_into_instruction)
  jmp 1f + 1
1:
  mov $0xc3c03190, %eax  // from its second byte: nop; xor %eax, %eax; ret
  ret
END(jumps_into_instruction)

BEGIN(loops_to_entry)
1:
  sub $1, %rdi
  jg 1b
  mov %rdi, %rax
  ret
END(loops_to_entry)

// An odd argument leaves for code whose bounds are unknown.
BEGIN(conditional_tail)
  test $1, %dil
  jne 1f
  mov %rdi, %rax
  ret
END(conditional_tail)
1:
  lea 1(%rdi), %rax
  ret

// A switch with no frame has the stack pointer of a tail call.
BEGIN(frameless_switch)
  .cfi_startproc
  lea .Lcases(%rip), %rdx
  and $1, %edi
  movslq (%rdx,%rdi,4), %rax
  add %rdx, %rax
  jmp *%rax
.Leven:
  mov $10, %eax
  ret
.Lodd:
  mov $11, %eax
  ret
  .cfi_endproc
END(frameless_switch)

.section .rodata
.Lcases:
  .long .Leven - .Lcases, .Lodd - .Lcases

.section .note.GNU-stack, "", @progbits
