#include "common/loader/loaded.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum {
    VERSION_HIDDEN = 0x8000,
    GNU_HASH_SEED = 5381,
    GNU_HASH_FACTOR = 33,
    PAUSE_NANOSECONDS = 500000,
    PAUSE_LIMIT = 4000
};

struct symbol_tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const uint32_t *classic_hash;
    const Elf64_Half *version_indices;
    const Elf64_Verdef *versions;
};

struct gnu_hash_header {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t bloom_words;
    uint32_t bloom_shift;
};

struct search {
    const char *name;
    const char *version;
    uintptr_t only_beside;
    bool waiting_for_guard;
    unsigned to_skip;
    void *found;
};

static atomic_int list_users;
static atomic_int forks_under_way;

/* Bounded: the user may be waiting for the loader's lock, and the forking thread may hold that. */
static void wait_until_zero(const atomic_int *count)
{
    const struct timespec pause = {.tv_nsec = PAUSE_NANOSECONDS};
    int job_errno = errno;
    for (int pauses = 0; *count > 0 && pauses < PAUSE_LIMIT; pauses++) {
        nanosleep(&pause, NULL);
    }
    errno = job_errno;
}

void loaded_begin_use(void)
{
    list_users++;
    if (forks_under_way > 0) {
        list_users--;
        wait_until_zero(&forks_under_way);
        list_users++;
    }
}

void loaded_end_use(void)
{
    list_users--;
}

static void before_fork(void)
{
    forks_under_way++;
    wait_until_zero(&list_users);
}

static void after_fork_in_parent(void)
{
    forks_under_way--;
}

static void after_fork_in_child(void)
{
    forks_under_way = 0;
    list_users = 0;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static int walk_list(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    loaded_begin_use();
    int result = dl_iterate_phdr(visit, data);
    loaded_end_use();
    return result;
}

static struct range range_of(const struct dl_phdr_info *object)
{
    struct range range = {UINT64_MAX, 0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD) {
            uint64_t start = object->dlpi_addr + segment->p_vaddr;
            range.start = min_u64(range.start, start);
            range.end = max_u64(range.end, start + segment->p_memsz);
        }
    }
    return range;
}

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    return range_contains(range_of(object), (struct range){address, address + 1});
}

static const void *table_in(const Elf64_Dyn *entries, uintptr_t bias, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = entries; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            /* The loader relocates some entries in place and leaves others as offsets. */
            uintptr_t value = entry->d_un.d_ptr;
            return (const void *)(value < bias ? value + bias : value);
        }
    }
    return NULL;
}

static struct symbol_tables tables_of(const struct dl_phdr_info *object)
{
    uintptr_t bias = object->dlpi_addr;
    const Elf64_Dyn *entries = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            entries = (const void *)(bias + object->dlpi_phdr[i].p_vaddr);
        }
    }
    return (struct symbol_tables){
        .symbols = table_in(entries, bias, DT_SYMTAB),
        .strings = table_in(entries, bias, DT_STRTAB),
        .gnu_hash = table_in(entries, bias, DT_GNU_HASH),
        .classic_hash = table_in(entries, bias, DT_HASH),
        .version_indices = table_in(entries, bias, DT_VERSYM),
        .versions = table_in(entries, bias, DT_VERDEF),
    };
}

static bool version_matches(const struct symbol_tables *tables, uint32_t index, const char *wanted)
{
    if (tables->version_indices == NULL || tables->versions == NULL) {
        return true;
    }
    Elf64_Half version = tables->version_indices[index];
    if (wanted == NULL || version <= VER_NDX_GLOBAL) {
        return (version & VERSION_HIDDEN) == 0;
    }
    const Elf64_Verdef *definition = tables->versions;
    while (definition->vd_ndx != (version & ~VERSION_HIDDEN) && definition->vd_next != 0) {
        definition = (const void *)((const char *)definition + definition->vd_next);
    }
    const Elf64_Verdaux *label = (const void *)((const char *)definition + definition->vd_aux);
    return strcmp(tables->strings + label->vda_name, wanted) == 0;
}

static bool matches(const struct symbol_tables *tables, uint32_t index, const struct search *search)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC &&
           strcmp(tables->strings + symbol->st_name, search->name) == 0 &&
           version_matches(tables, index, search->version);
}

static uint32_t find_by_gnu_hash(const struct symbol_tables *tables, const struct search *search)
{
    const struct gnu_hash_header *header = (const void *)tables->gnu_hash;
    const uint32_t *buckets = (const void *)((const uint64_t *)(header + 1) + header->bloom_words);
    const uint32_t *chain = buckets + header->bucket_count;
    uint32_t hash = GNU_HASH_SEED;
    for (const char *letter = search->name; *letter != '\0'; letter++) {
        hash = hash * GNU_HASH_FACTOR + (unsigned char)*letter;
    }
    uint32_t index = header->bucket_count > 0 ? buckets[hash % header->bucket_count] : STN_UNDEF;
    for (; index != STN_UNDEF; index++) {
        if (matches(tables, index, search)) {
            return index;
        }
        bool ends_chain = chain[index - header->first_symbol] & 1;
        if (ends_chain) {
            break;
        }
    }
    return STN_UNDEF;
}

/* Few objects have only the classic table, so it serves just to count the symbols. */
static uint32_t find_by_scanning(const struct symbol_tables *tables, const struct search *search)
{
    uint32_t symbol_count = tables->classic_hash != NULL ? tables->classic_hash[1] : 0;
    for (uint32_t index = 1; index < symbol_count; index++) {
        if (matches(tables, index, search)) {
            return index;
        }
    }
    return STN_UNDEF;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (holds(object, (uintptr_t)search_object)) {
        search->waiting_for_guard = false;
        return 0;
    }
    if (search->waiting_for_guard || (search->only_beside && !holds(object, search->only_beside))) {
        return 0;
    }
    struct symbol_tables tables = tables_of(object);
    if (tables.symbols == NULL || tables.strings == NULL) {
        return 0;
    }
    uint32_t index = tables.gnu_hash != NULL ? find_by_gnu_hash(&tables, search)
                                             : find_by_scanning(&tables, search);
    if (index != STN_UNDEF && search->to_skip > 0) {
        search->to_skip--;
    } else if (index != STN_UNDEF) {
        search->found = (void *)(object->dlpi_addr + tables.symbols[index].st_value);
    }
    return search->found != NULL;
}

static void *run_search(struct search search)
{
    walk_list(search_object, &search);
    return search.found;
}

void *loaded_libc_symbol(const char *name)
{
    void *next = loaded_next_symbol(name, NULL);
    return next != NULL ? next : loaded_symbol(name);
}

void *loaded_next_symbol(const char *name, const char *version)
{
    return run_search((struct search){.name = name, .version = version, .waiting_for_guard = true});
}

bool loaded_has_several(const char *name, const char *version)
{
    struct search second = {
        .name = name, .version = version, .waiting_for_guard = true, .to_skip = 1};
    return run_search(second) != NULL;
}

void *loaded_symbol(const char *name)
{
    return run_search((struct search){.name = name});
}

void *loaded_symbol_beside(const void *neighbour, const char *name, const char *version)
{
    return run_search(
        (struct search){.name = name, .version = version, .only_beside = (uintptr_t)neighbour});
}

/* The address to look for comes in as the start of the range. */
static int describe_if_holding(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct loaded_object *found = data;
    if (!holds(object, found->range.start)) {
        return 0;
    }
    *found = (struct loaded_object){object->dlpi_name, object->dlpi_addr, range_of(object)};
    return 1;
}

bool loaded_object_at(uintptr_t address, struct loaded_object *object)
{
    *object = (struct loaded_object){.path = "", .range.start = address};
    return walk_list(describe_if_holding, object) != 0;
}

struct loaded_object loaded_guard(void)
{
    struct loaded_object guard;
    loaded_object_at((uintptr_t)loaded_guard, &guard);
    return guard;
}
