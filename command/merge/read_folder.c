#include "command/merge/read_folder.h"

#include "command/logs/log_source.h"
#include "command/logs/records.h"
#include "command/merge/read_process.h"
#include "command/ranks/packed_runs.h"
#include "command/ranks/shared_rows.h"

enum {
    /* The rounds of one log can take a megabyte. */
    LOGS_KEPT_WHOLE = 256
};

struct file_reading {
    process_array processes;
    bool is_whole;
};

struct reading {
    const struct log_paths *paths;
    const char *run;
    struct file_reading *files;
};

static void read_file(void *context, size_t index)
{
    const struct reading *reading = context;
    const struct log_file *file = reading->paths->files.items[index];
    struct file_reading *result = &reading->files[index];
    struct log_names names = log_names_in(file->path, file->may_be_foreign);
    result->is_whole = names.is_whole;
    for (size_t i = 0; i < names.all.count; i++) {
        struct process *process = read_process(names.all.items[i], reading->run);
        if (process->record == NULL) {
            result->is_whole = result->is_whole && process->is_sound;
            process_free(process);
            continue;
        }
        runs_pack(process);
        if (reading->paths->files.count * names.all.count > LOGS_KEPT_WHOLE) {
            rows_share(process);
        }
        APPEND(result->processes, process);
    }
    log_names_free(&names);
}

static uint64_t identity_of(const struct process *process)
{
    static const char *const NUMBERS[] = {"pid", "start_ticks", "attempt", "master_port"};
    static const char *const NAMES[] = {"host", "pid_space", "run", "launch_id"};
    uint64_t key = hash_mix(0, (uint64_t)process->started);
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        key = hash_mix(key, (uint64_t)number_field(process->record, NUMBERS[i]));
    }
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        key = hash_field(key, process->record, NAMES[i]);
    }
    return key;
}

static int compare_copies(const struct process *a, const struct process *b)
{
    return IN_TURN(COMPARE(a->state == STATE_FINISHED, b->state == STATE_FINISHED),
                   COMPARE(last_seen(a, "time_ms"), last_seen(b, "time_ms")),
                   COMPARE(json_array_size(a->findings), json_array_size(b->findings)),
                   COMPARE(a->is_sound, b->is_sound));
}

/* A log may lie beside a copy of it: compressed, joined to others, or taken while it grew. */
static void add_once(struct folder *folder, struct table *places, struct process *process)
{
    uint64_t identity = identity_of(process);
    uintptr_t place = process->started != 0 ? (uintptr_t)table_get(places, identity) : 0;
    if (place == 0) {
        APPEND(folder->processes, process);
        table_put(places, identity, (void *)folder->processes.count);
        return;
    }
    struct process **kept = &folder->processes.items[place - 1];
    struct process *spare = process;
    if (compare_copies(process, *kept) > 0) {
        spare = *kept;
        *kept = process;
    }
    rows_release(spare);
    process_free(spare);
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left;
    const struct process *b = *(struct process *const *)right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->path, b->path);
}

struct folder folder_read(const struct log_paths *paths, const char *run, bool *is_incomplete)
{
    struct reading reading = {paths, run,
                              heap_allocate(paths->files.count * sizeof(*reading.files))};
    for_each_log(paths->files.count, read_file, &reading);
    struct folder folder = {0};
    struct table places = {0};
    *is_incomplete = paths->is_incomplete;
    for (const struct file_reading *file = reading.files; file < reading.files + paths->files.count;
         file++) {
        *is_incomplete = *is_incomplete || !file->is_whole;
        for (size_t i = 0; i < file->processes.count; i++) {
            add_once(&folder, &places, file->processes.items[i]);
        }
        heap_free(file->processes.items);
    }
    table_free(&places);
    heap_free(reading.files);
    SORT(folder.processes, compare_processes);
    return folder;
}

void folder_close(struct folder *folder)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        rows_release(folder->processes.items[i]);
    }
    folder_free(folder);
}
