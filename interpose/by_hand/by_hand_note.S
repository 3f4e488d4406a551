/* The note by which guard.h finds the library: a struct libguard_note. */
    .section .note.libguard, "a", @note
    .balign 4
.Lnote:
    .long .Lname_end - .Lname
    .long 4 /* the size of the distance */
    .long 1 /* LIBGUARD_NOTE_TYPE */
.Lname:
    .asciz "libguard"
.Lname_end:
    .balign 4
    .long by_hand_serve - .Lnote

    .section .note.GNU-stack, "", @progbits
