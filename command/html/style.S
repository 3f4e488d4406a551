/* The page's style sheet, as a string. */
    .section .rodata
    .globl page_style
    .hidden page_style
page_style:
    .incbin "command/html/style.css"
    .byte 0

    .section .note.GNU-stack, "", @progbits
