#include "report/log/scoreboard.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#include "common/base/options.h"
#include "common/base/text.h"

enum {
    DEEPEST_NESTING = 16
};

static struct scoreboard *boards[DEEPEST_NESTING];
static size_t board_count;

/* NULL unless that scoreboard is on this host. A segment of another size is not even attached. */
static struct scoreboard *attach(const char *name, size_t length)
{
    const char *mark = memchr(name, SEGMENT_MARK[0], length);
    int segment = mark != NULL ? (int)strtol(mark + 1, NULL, DECIMAL) : -1;
    struct shmid_ds status;
    if (segment < 0 || length >= LAUNCH_NAME_SIZE || shmctl(segment, IPC_STAT, &status) != 0 ||
        status.shm_segsz != sizeof(struct scoreboard)) {
        return NULL;
    }
    struct scoreboard *board = shmat(segment, NULL, 0);
    if ((intptr_t)board == -1) {
        return NULL;
    }
    if (strncmp(board->name, name, length) != 0 || board->name[length] != '\0') {
        shmdt(board);
        return NULL;
    }
    return board;
}

static void add_folder_of(struct scoreboard *board, const char *log)
{
    struct text folder = TEXT_OF_SIZE(PATH_MAX);
    text_add(&folder, "%.*s", (int)(strrchr(log, '/') - log), log);
    size_t size = folder.length + 1;
    const char *end = board->folders + min_u64(board->folders_size, sizeof(board->folders) - 1);
    for (const char *known = board->folders; known < end; known += strlen(known) + 1) {
        if (strcmp(known, folder.bytes) == 0) {
            return;
        }
    }
    size_t start = atomic_fetch_add(&board->folders_size, size);
    if (start + size < sizeof(board->folders)) {
        memcpy(board->folders + start, folder.bytes, size);
    }
}

void scoreboards_enter(const char *log)
{
    const char *name = getenv(LAUNCH_VARIABLE);
    while (name != NULL && *name != '\0' && board_count < DEEPEST_NESTING) {
        size_t length = strcspn(name, LAUNCH_SEPARATOR);
        struct scoreboard *board = attach(name, length);
        name += length + (name[length] != '\0');
        if (board == NULL) {
            continue;
        }
        boards[board_count++] = board;
        unsigned place = board->process_count++;
        if (log != NULL && place < SCOREBOARD_LOG_LIMIT) {
            board->logs[place] = scoreboard_key_of(log);
        }
        if (log != NULL) {
            add_folder_of(board, log);
        }
    }
}

void scoreboards_mark(enum mark mark)
{
    for (size_t i = 0; i < board_count; i++) {
        boards[i]->marks[mark] = true;
    }
}
