/* "guard report --html": one page that needs no network, no other file and no script. */
#ifndef GUARD_HTML_H
#define GUARD_HTML_H

#include "command/merge/merge.h"

/* Returns false after saying why. A file that was there is then as it was. */
bool html_write(const struct merged *merged, const char *folder, const char *path);

#endif
