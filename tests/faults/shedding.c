/* Fills a log as a job does that runs on after Ctrl-C, in its exit handlers. */
#include <string.h>

#include "report/log/log_store.h"

enum {
    SHEDDINGS = 3
};

static void fill_slot(void)
{
    static const char RECORD[] = "{\"type\":\"step\"}";
    char slot[LOG_SLOT_SIZE];
    memset(slot, ' ', sizeof(slot));
    memcpy(slot, RECORD, sizeof(RECORD) - 1);
    slot[sizeof(slot) - 1] = '\n';
    store_fill_slot(slot);
}

int main(void)
{
    const char *first = "{\"type\":\"process\"}\n";
    const char *passing =
        "{\"type\":\"pulse\",\"op\":\"a name that makes this the longest line\"}\n";
    store_create("host");
    store_append(first, strlen(first), LOG_ESSENTIAL);
    store_append_line("{\"type\":\"ending\"}\n");
    for (int done = 0; done < SHEDDINGS; done++) {
        fill_slot();
        while (store_path() != NULL && !store_shed_old_records()) {
            store_append(passing, strlen(passing), LOG_PASSING);
        }
    }
    return 0;
}
