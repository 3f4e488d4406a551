/*
 * All that the command prints passes through here, so that no name can drive a terminal or reorder
 * its text. Such a character is spelt as JSON spells it, which leaves --json meaning the same.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

enum {
    LONGEST_CHARACTER = 4
};

static FILE *real_stdout;

/* A write may end in the middle of a character. */
static unsigned char held[LONGEST_CHARACTER + 1];
static size_t held_count;

static void print_held(void)
{
    int length = utf8_length(held);
    if (length == 0) {
        fputc('?', real_stdout);
        length = 1;
    } else if (held[0] != '\n' && printable_length((const char *)held) == 0) {
        fprintf(real_stdout, "\\u%04x", utf8_character(held));
    } else {
        fwrite(held, 1, (size_t)length, real_stdout);
    }
    held_count -= (size_t)length;
    memmove(held, held + length, held_count + 1);
}

static bool may_be_completed(void)
{
    return held_count < LONGEST_CHARACTER && utf8_length(held) == 0 &&
           utf8_length(&held[held_count - 1]) == 0;
}

static ssize_t write_safely(void *unused, const char *bytes, size_t size)
{
    (void)unused;
    for (size_t i = 0; i < size; i++) {
        if (held_count == 0 && ' ' <= bytes[i] && bytes[i] <= '~') {
            fputc_unlocked(bytes[i], real_stdout);
            continue;
        }
        held[held_count++] = (unsigned char)bytes[i];
        held[held_count] = '\0';
        while (held_count > 0 && !may_be_completed()) {
            print_held();
        }
    }
    return fflush(real_stdout) == 0 && !ferror(real_stdout) ? (ssize_t)size : 0;
}

__attribute__((constructor)) static void screen_stdout(void)
{
    FILE *screened = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_safely});
    if (screened != NULL) {
        setvbuf(screened, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, BUFSIZ);
        real_stdout = stdout;
        stdout = screened;
    }
}
