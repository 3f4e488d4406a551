#include "command/html/html.h"

#include <stdlib.h>

#include "command/html/page.h"
#include "command/shell/save_file.h"

bool html_write(const struct merged *merged, const char *folder, const char *path)
{
    size_t size = 0;
    char *bytes = page_render(merged, folder, &size);
    bool is_saved = save_file("the page", path, bytes, size);
    free(bytes);
    return is_saved;
}
