/* Embeds inquiry.py as a C string. */
    .section .rodata
    .globl doctor_inquiry
    .hidden doctor_inquiry
doctor_inquiry:
    .incbin "command/doctor/probes/inquiry.py"
    .byte 0

    .section .note.GNU-stack, "", @progbits
