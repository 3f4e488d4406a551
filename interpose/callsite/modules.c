#include "interpose/callsite/modules.h"

#include <stdatomic.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/base/lock.h"
#include "common/containers/table.h"
#include "interpose/companion/companion.h"

enum {
    WATCHED_CODE_LIMIT = 32
};

static struct {
    const void *code;
    enum phase phase;
} watched[WATCHED_CODE_LIMIT];
READ_MOSTLY static atomic_size_t watched_count;

/* Covers the tables. Modules are never freed, and a job may make a new loss module in each step. */
static struct lock lock;
static struct table by_object;
static struct table by_name;
static struct table blocks;
static struct table stand_ins; /* by site and class, for modules that have no name yet */
static struct table waiting;   /* the stand-ins that await the name of an object */
READ_MOSTLY static atomic_uint_fast64_t changes; /* of by_object */

/* Called with the GIL, so by one thread at a time. */
void modules_watch_code(const void *code, enum phase phase)
{
    if (watched_count < WATCHED_CODE_LIMIT) {
        watched[watched_count].code = code;
        watched[watched_count].phase = phase;
        watched_count++;
    }
}

size_t modules_watched_count(void)
{
    return watched_count;
}

/* The blocks of a model lie in a list, so their paths end in a number. */
static size_t length_of_block(const char *path)
{
    for (const char *level = path; *level != '\0'; level += *level == '.') {
        size_t length = strcspn(level, ".");
        bool is_number = length > 0 && strspn(level, "0123456789") == length;
        level += length;
        if (is_number) {
            return (size_t)(level - path);
        }
    }
    return 0;
}

static const char *block_in(const char *path)
{
    size_t length = length_of_block(path);
    if (length == 0) {
        return NULL;
    }
    char *block = heap_copy_string(path);
    block[length] = '\0';
    uint64_t key = hash_string(0, block);
    if (table_get(&blocks, key) == NULL) {
        table_put(&blocks, key, block);
    } else {
        heap_free(block);
    }
    return table_get(&blocks, key);
}

void modules_name(const void *object, const char *path, const char *class_name, bool is_aside)
{
    uint64_t key = hash_string(hash_mix(hash_string(0, path), 0), class_name);
    lock_take_within(&lock, LOCK_FOR_EVER);
    struct module *module = table_get(&by_name, key);
    if (module == NULL) {
        module = HEAP_NEW_HOT(struct module);
        module->path = heap_copy_string(path);
        module->class_name = heap_copy_string(class_name);
        module->block = block_in(path);
        module->is_aside = is_aside;
        table_put(&by_name, key, module);
    }
    table_put(&by_object, (uintptr_t)object, module);
    changes++;
    struct module *stand_in = table_remove(&waiting, (uintptr_t)object);
    /* The object that waited may have died with no name, and left its address to this one. */
    if (stand_in != NULL && stand_in->path == NULL &&
        strcmp(stand_in->class_name, class_name) == 0) {
        stand_in->is_aside = module->is_aside;
        stand_in->block = module->block;
        stand_in->path = module->path;
    }
    lock_release(&lock);
}

void modules_forget(const void *object)
{
    lock_take_within(&lock, LOCK_FOR_EVER);
    table_remove(&by_object, (uintptr_t)object);
    changes++;
    lock_release(&lock);
}

const struct module *module_named(const void *object)
{
    lock_take_within(&lock, LOCK_FOR_EVER);
    const struct module *module = object != NULL ? table_get(&by_object, (uintptr_t)object) : NULL;
    lock_release(&lock);
    return module;
}

SLOW_PATH static const struct module *stand_in_for(const void *object, const struct site *site)
{
    const char *class_name = python_type_name(object);
    uint64_t key = hash_string((uintptr_t)site, class_name);
    struct module *stand_in = table_get(&stand_ins, key);
    if (stand_in == NULL) {
        stand_in = HEAP_NEW(struct module);
        stand_in->class_name = heap_copy_string(class_name);
        table_put(&stand_ins, key, stand_in);
    }
    if (stand_in->path == NULL) {
        table_put(&waiting, (uintptr_t)object, stand_in);
    }
    return stand_in;
}

const struct module *module_of(const void *object, const struct site *site,
                               struct last_module *last)
{
    if (last->object == object && last->changes == changes) {
        return last->module;
    }
    lock_take_within(&lock, LOCK_FOR_EVER);
    const struct module *named = table_get(&by_object, (uintptr_t)object);
    const struct module *module = named != NULL ? named : stand_in_for(object, site);
    if (named != NULL) {
        *last = (struct last_module){object, changes, named};
    }
    lock_release(&lock);
    if (named == NULL) {
        companion_request(REQUEST_NAMES);
    }
    return module;
}

enum phase phase_of_frames(const struct python_frame *frames, size_t depth, size_t *index)
{
    size_t count = watched_count;
    for (*index = 0; *index < depth; (*index)++) {
        for (size_t i = 0; i < count; i++) {
            if (watched[i].code == frames[*index].code) {
                return watched[i].phase;
            }
        }
    }
    return PHASE_NONE;
}
