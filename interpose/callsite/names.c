#include "interpose/callsite/names.h"

#include <pthread.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/base/heap.h"
#include "common/base/text.h"
#include "common/containers/table.h"

enum {
    MAX_EXACT_NAMES = 16384,
    MAX_NAMES = MAX_EXACT_NAMES + 4096
};

static const char *const LAST_NAME = "(too many names)";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table names;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

void names_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void take_lock_for_fork(void)
{
    ESCAPABLE(take_lock());
}

static void hold_across_forks(void)
{
    pthread_atfork(take_lock_for_fork, names_unlock, names_unlock);
}

void names_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_forks);
    take_lock();
}

/* NULL if the name is new and the table already has `limit` names. */
static const char *find_or_add(const char *name, size_t limit)
{
    uint64_t key = hash_string(0, name);
    char *known = NULL;
    while ((known = table_get(&names, key)) != NULL && strcmp(known, name) != 0) {
        key++;
    }
    if (known == NULL && names.count < limit) {
        known = heap_copy_string(name);
        table_put(&names, key, known);
    }
    return known;
}

static void replace_numbers(char *name)
{
    char *end = name;
    while (*name != '\0') {
        size_t digits = strspn(name, "0123456789");
        if (digits > 0) {
            *end++ = '#';
            name += digits;
        } else {
            *end++ = *name++;
        }
    }
    *end = '\0';
}

const char *name_intern_locked(const char *name)
{
    char cut[NAME_SIZE];
    struct text copy = TEXT_IN(cut);
    text_add_string(&copy, name);
    const char *kept = find_or_add(cut, MAX_EXACT_NAMES);
    if (kept == NULL) {
        replace_numbers(cut);
        kept = find_or_add(cut, MAX_NAMES);
    }
    return kept != NULL ? kept : LAST_NAME;
}

const char *name_intern(const char *name)
{
    names_lock();
    const char *kept = name_intern_locked(name);
    names_unlock();
    return kept;
}
