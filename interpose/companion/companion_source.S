/* Embeds each file of the companion as a C string. */
    .section .rodata

    .irp name, libguard_bridge, libguard_imports, libguard_batches, libguard_holders, libguard_modules, libguard_loops, libguard_weights, libguard_steps, libguard_scalers, libguard_norms, libguard_graphs, libguard_checks, libguard_capture, libguard_refusals, libguard_companion
    .globl \name
    .hidden \name
\name:
    .incbin "interpose/companion/\name\().py"
    .byte 0
    .endr

    .section .note.GNU-stack, "", @progbits
