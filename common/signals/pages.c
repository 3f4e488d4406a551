#include "common/signals/pages.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "common/results/coverage.h"
#include "common/signals/signal_safe.h"

enum {
    /* Each can split a mapping in three, and Linux allows a process 65,530 by default. */
    MAX_WATCHES = 4096,
    /* Enough to write and read back a page's neighbours byte by byte. */
    MAX_STEPS = 2 * PAGE_BYTES,
    OPEN = PROT_READ | PROT_WRITE
};

struct watch {
    _Atomic uint64_t id;  /* 0: the slot is free */
    struct range guarded; /* the pages that it protects now */
    struct range pages;   /* all that it may have protected, so that a fork can strike any time */
    uint32_t steps;
    bool has_given_way;
    struct transfer_in_flight transfer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch watches[MAX_WATCHES];
static atomic_size_t slots_in_use; /* all after them are free */
static uint64_t last_id;
static uint64_t version;
static bool has_stopped;
READ_MOSTLY static void (*_Atomic prepare_for_faults)(void);

void pages_begin(void (*take_signals)(void))
{
    prepare_for_faults = take_signals;
}

bool pages_are_watched(void)
{
    return prepare_for_faults != NULL;
}

static int protection_of(const struct watch *watch)
{
    return watch->transfer.access.direction & WRITES ? PROT_NONE : PROT_READ;
}

static bool protect(struct range pages, int protection)
{
    version++;
    return mprotect((void *)pages.start, pages.end - pages.start, protection) == 0;
}

/* What the watches allow at the start of the run, which is cut short where that may change. */
static int protection_due(struct range *run)
{
    int protection = OPEN;
    for (size_t i = 0; i < slots_in_use; i++) {
        struct range guarded = watches[i].guarded;
        if (range_holds(guarded, run->start)) {
            protection &= protection_of(&watches[i]);
            run->end = min_u64(run->end, guarded.end);
        } else if (guarded.start > run->start) {
            run->end = min_u64(run->end, guarded.start);
        }
    }
    return protection;
}

/* No page is opened on the way, so other threads cannot slip through. */
static bool update(struct range pages)
{
    bool has_worked = true;
    for (struct range run = pages; run.start < pages.end;
         run = (struct range){run.end, pages.end}) {
        int protection = protection_due(&run);
        has_worked = protect(run, protection) && has_worked;
    }
    return has_worked;
}

static void count_as_missed(struct watch *watch)
{
    coverage_add(MISSED_HOST_TRANSFERS, !watch->has_given_way);
    watch->has_given_way = true;
}

static void release(struct watch *watch)
{
    watch->guarded = (struct range){0};
    update(watch->pages);
    watch->pages = (struct range){0};
    watch->id = 0;
    while (slots_in_use > 0 && watches[slots_in_use - 1].id == 0) {
        slots_in_use--;
    }
}

/* A loop that uploads one buffer again and again needs only its last transfer watched. */
static struct watch *slot_for(const struct transfer_in_flight *transfer)
{
    struct watch *free_slot = NULL;
    for (size_t i = 0; i < slots_in_use; i++) {
        const struct transfer_in_flight *old = &watches[i].transfer;
        if (watches[i].id == 0) {
            free_slot = free_slot != NULL ? free_slot : &watches[i];
        } else if (old->moment.lane == transfer->moment.lane &&
                   old->access.direction == transfer->access.direction &&
                   view_equals(&old->access.view, &transfer->access.view)) {
            return &watches[i];
        }
    }
    return free_slot == NULL && slots_in_use < MAX_WATCHES ? &watches[slots_in_use++] : free_slot;
}

void pages_watch(const struct transfer_in_flight *transfer)
{
    prepare_for_faults();
    struct transfer_in_flight on_stack = *transfer;
    uint64_t mask = signal_safe_lock(&lock);
    struct watch *watch = has_stopped ? NULL : slot_for(&on_stack);
    if (watch == NULL) {
        coverage_add(MISSED_HOST_TRANSFERS, 1);
    } else {
        watch->transfer = on_stack;
        watch->pages = pages_of(view_range(&on_stack.access.view));
        watch->guarded = watch->pages;
        watch->steps = 0;
        watch->has_given_way = false;
        watch->id = ++last_id;
        if (!update(watch->pages)) {
            count_as_missed(watch);
            release(watch);
        }
    }
    signal_safe_unlock(&lock, mask);
}

/* The test may read the heap, so it runs unlocked. The engine's lock keeps slots from reuse. */
void pages_release_where(bool (*is_over)(const struct transfer_in_flight *, const void *),
                         const void *argument)
{
    for (size_t i = slots_in_use; i-- > 0;) {
        if (watches[i].id != 0 && is_over(&watches[i].transfer, argument)) {
            uint64_t mask = signal_safe_lock(&lock);
            release(&watches[i]);
            signal_safe_unlock(&lock, mask);
        }
    }
}

void pages_note_recycling(bool (*may_be_recycled)(const struct transfer_in_flight *))
{
    for (size_t i = slots_in_use; i-- > 0;) {
        struct transfer_in_flight *transfer = &watches[i].transfer;
        if (watches[i].id == 0 || transfer->may_be_recycled || !may_be_recycled(transfer)) {
            continue;
        }
        uint64_t mask = signal_safe_lock(&lock);
        transfer->may_be_recycled = true;
        if (transfer->access.direction == READS) {
            release(&watches[i]);
        }
        signal_safe_unlock(&lock, mask);
    }
}

struct fault pages_explain(uint64_t address, enum direction direction)
{
    struct fault fault = {.address = address, .direction = direction};
    struct view byte = view_of_bytes(address, 1);
    uint64_t mask = signal_safe_lock(&lock);
    for (size_t i = 0; i < slots_in_use; i++) {
        struct watch *watch = &watches[i];
        const struct access *access = &watch->transfer.access;
        if (!range_holds(watch->guarded, address) || !((access->direction | direction) & WRITES)) {
            continue;
        }
        bool is_inside = view_overlap(&access->view, &byte) == OVERLAP_YES;
        if (is_inside && direction == WRITES && watch->transfer.may_be_recycled) {
            release(watch);
            continue;
        }
        if (is_inside) {
            fault.watch = max_u64(fault.watch, watch->id);
        }
        fault.cause = fault.watch != 0 ? FAULT_CONFLICT : FAULT_NEIGHBOUR;
    }
    fault.version = version;
    signal_safe_unlock(&lock, mask);
    return fault;
}

static struct watch *find(uint64_t id)
{
    for (size_t i = 0; i < slots_in_use; i++) {
        if (watches[i].id == id) {
            return &watches[i];
        }
    }
    return NULL;
}

bool pages_transfer_of(uint64_t id, struct transfer_in_flight *transfer)
{
    uint64_t mask = signal_safe_lock(&lock);
    const struct watch *watch = find(id);
    if (watch != NULL) {
        *transfer = watch->transfer;
    }
    signal_safe_unlock(&lock, mask);
    return watch != NULL;
}

void pages_release(uint64_t id)
{
    uint64_t mask = signal_safe_lock(&lock);
    struct watch *watch = find(id);
    if (watch != NULL) {
        release(watch);
    }
    signal_safe_unlock(&lock, mask);
}

/* Where only an edge of the buffer is busy, the rest stays watched. */
static void give_way(struct watch *watch, struct range page)
{
    const struct view *view = &watch->transfer.access.view;
    count_as_missed(watch);
    watch->steps = 0;
    if (view->rank > 0 || range_contains(view_range(view), page)) {
        release(watch);
    } else if (page.start == watch->guarded.start) {
        watch->guarded.start = page.end;
    } else {
        watch->guarded.end = page.start;
    }
}

void pages_open_for_step(uint64_t address)
{
    struct range page = pages_of((struct range){address, address + 1});
    uint64_t mask = signal_safe_lock(&lock);
    struct range run = page;
    bool has_failed = protection_due(&run) != OPEN && !protect(page, OPEN);
    for (size_t i = 0; i < slots_in_use; i++) {
        struct watch *watch = &watches[i];
        if (range_holds(watch->guarded, address) && (++watch->steps > MAX_STEPS || has_failed)) {
            give_way(watch, page);
        }
    }
    signal_safe_unlock(&lock, mask);
}

/* A page that is no longer watched may no longer be the job's pinned memory at all. */
void pages_close_after_step(uint64_t address)
{
    struct range page = pages_of((struct range){address, address + 1});
    uint64_t mask = signal_safe_lock(&lock);
    int protection = protection_due(&page);
    if (protection != OPEN) {
        protect(page, protection);
    }
    signal_safe_unlock(&lock, mask);
}

void pages_stop(void)
{
    uint64_t mask = signal_safe_lock(&lock);
    has_stopped = true;
    while (slots_in_use > 0) {
        release(&watches[slots_in_use - 1]);
    }
    signal_safe_unlock(&lock, mask);
}

bool pages_open_in_child(uint64_t address)
{
    bool is_watched = false;
    for (size_t i = 0; i < slots_in_use; i++) {
        struct range pages = watches[i].pages;
        if (pages.start != 0 && pages.start < pages.end) {
            bool is_open = mprotect((void *)pages.start, pages.end - pages.start, OPEN) == 0;
            is_watched = is_watched || (is_open && range_holds(pages, address));
        }
    }
    return is_watched;
}
