#include "command/doctor/ranks/board.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

static void name_note(char path[PATH_MAX], const char *board, int note)
{
    struct text text = text_in(path, PATH_MAX);
    if (note == LEAD_NOTE) {
        text_add(&text, "%s/lead", board);
    } else {
        text_add(&text, "%s/rank-%d", board, note);
    }
}

bool board_post_note(const char *board, int note, const char *token, const json_t *content)
{
    char path[PATH_MAX];
    struct text draft = TEXT_OF_SIZE(PATH_MAX);
    name_note(path, board, note);
    text_add(&draft, "%s/draft-%s", board, token);
    if (mkdir(board, S_IRWXU) != 0 && errno != EEXIST) {
        return false;
    }
    if (json_dump_file(content, draft.bytes, JSON_COMPACT) == 0 && rename(draft.bytes, path) == 0) {
        return true;
    }
    int error = errno;
    unlink(draft.bytes);
    errno = error;
    return false;
}

/* An NFS client remembers for many seconds which names a folder had, unless the folder is opened.
 */
void board_refresh(const char *board)
{
    DIR *folder = opendir(board);
    if (folder != NULL) {
        closedir(folder);
    }
}

json_t *board_read(const char *board, int note)
{
    char path[PATH_MAX];
    name_note(path, board, note);
    return json_load_file(path, 0, NULL);
}

void board_take_down(const char *board, int note)
{
    char path[PATH_MAX];
    name_note(path, board, note);
    unlink(path);
    rmdir(board);
}
