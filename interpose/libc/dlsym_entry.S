/*
 * dlsym works out RTLD_NEXT and RTLD_DEFAULT from its return address, which a C wrapper would
 * change. So this only asks dlsym_choose where to go, and jumps there with the caller's frame.
 */
#ifndef __x86_64__
#error "libguard supports x86-64 only"
#endif

    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call dlsym_choose
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", @progbits
