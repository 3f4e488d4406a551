#include "common/loader/unwinder.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/containers/table.h"
#include "common/loader/demangle.h"
#include "common/loader/loaded.h"
#include "common/model/site.h"
#include "common/system/system.h"

#define LIBUNWIND "libunwind.so.8"
#define QUOTED(name) #name
#define SYMBOL_OF(macro) QUOTED(macro)

enum {
    OWN_FRAME_ALLOWANCE = 12,
    DEEPEST_STACK = 1 << 20, /* a frame that is further away may lie on another stack */
    SYMBOL_SIZE = 1024,
    SMALLEST_PAGE = 4096,
    READABLE_PAGE_COUNT = 4,
    NO_MASK_OPERATION = -1
};

static __typeof__(unw_backtrace) *backtrace_function;
static __typeof__(unw_get_proc_name_by_ip) *name_function;
static __typeof__(unw_init_local2) *begin_function;
static __typeof__(unw_tdep_getcontext) *context_function;
static __typeof__(unw_step) *step_function;
static __typeof__(unw_get_reg) *register_function;
static unw_addr_space_t *address_space;
static struct range guard_range;
static atomic_bool is_loaded;

/* Pages that this walk has found readable, each by its last byte. */
static HANDLER_LOCAL uintptr_t readable_pages[READABLE_PAGE_COUNT];

/* The kernel copies a signal mask in before it finds that the operation is none. */
static bool is_readable(uintptr_t address)
{
    uintptr_t page_end = address | (SMALLEST_PAGE - 1);
    uintptr_t *known = &readable_pages[address / SMALLEST_PAGE % READABLE_PAGE_COUNT];
    if (*known != page_end) {
        int job_errno = errno;
        uintptr_t last_word = page_end + 1 - sizeof(uint64_t);
        syscall(SYS_rt_sigprocmask, NO_MASK_OPERATION, last_word, NULL, sizeof(uint64_t));
        *known = errno == EINVAL ? page_end : 0;
        errno = job_errno;
    }
    return *known == page_end;
}

/*
 * libunwind's own accessor tests an address by writing from it to a pipe, whose numbers it goes on
 * using after the job has closed them and opened files of its own.
 */
__attribute__((no_sanitize("address", "thread"))) static int
access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int is_write,
              void *unused)
{
    typedef unw_word_t unaligned_word __attribute__((aligned(1), may_alias));
    (void)space;
    (void)unused;
    if (!is_readable(address) || !is_readable(address + sizeof(*value) - 1)) {
        return -UNW_EINVAL;
    }
    if (is_write) {
        *(unaligned_word *)address = *value;
    } else {
        *value = *(const unaligned_word *)address;
    }
    return 0;
}

/* Once memory has run out, the loader would abort for want of libunwind's thread-local data. */
static bool begin_walk(void)
{
    memset(readable_pages, 0, sizeof(readable_pages));
    return atomic_load(&is_loaded) && given_up_because() == NULL;
}

static void *open_library(const char *guard_path)
{
    /* Ours would bind to a libunwind of the job's. A sanitizer's dlopen refuses the cure. */
    __typeof__(dlopen) *open_object = loaded_libc_symbol("dlopen");
    bool has_twin = loaded_symbol(SYMBOL_OF(unw_local_addr_space)) != NULL;
    int flags = RTLD_NOW | RTLD_LOCAL | (has_twin ? RTLD_DEEPBIND : 0);
    struct text path = TEXT_OF_SIZE(PATH_MAX);
    const char *slash = strrchr(guard_path, '/');
    int folder_length = slash != NULL ? (int)(slash - guard_path) : 0;
    text_add(&path, "%.*s/guard/" LIBUNWIND, folder_length, guard_path);
    void *library = open_object(path.bytes, flags);
    return library != NULL ? library : open_object(LIBUNWIND, flags);
}

void unwinder_load(void)
{
    struct loaded_object guard = loaded_guard();
    loaded_begin_use();
    void *library = open_library(guard.path);
    loaded_end_use();
    if (library == NULL) {
        message("findings will have no native frames: %s", dlerror());
        return;
    }
    guard_range = guard.range;
    backtrace_function = dlsym(library, "unw_backtrace");
    name_function = dlsym(library, SYMBOL_OF(unw_get_proc_name_by_ip));
    begin_function = dlsym(library, SYMBOL_OF(unw_init_local2));
    context_function = dlsym(library, SYMBOL_OF(unw_tdep_getcontext));
    step_function = dlsym(library, SYMBOL_OF(unw_step));
    register_function = dlsym(library, SYMBOL_OF(unw_get_reg));
    address_space = dlsym(library, SYMBOL_OF(unw_local_addr_space));
    __typeof__(unw_get_accessors) *accessors_of = dlsym(library, SYMBOL_OF(unw_get_accessors));
    if (backtrace_function != NULL && address_space != NULL && accessors_of != NULL) {
        accessors_of(*address_space)->access_mem = access_memory;
        atomic_store(&is_loaded, true);
    }
}

size_t unwinder_backtrace(uintptr_t *addresses, size_t capacity)
{
    if (!begin_walk()) {
        return 0;
    }
    void *raw[SITE_MAX_DEPTH + OWN_FRAME_ALLOWANCE];
    loaded_begin_use();
    int depth =
        backtrace_function(raw, (int)min_u64(capacity + OWN_FRAME_ALLOWANCE, COUNT_OF(raw)));
    loaded_end_use();
    size_t kept = 0;
    for (int i = 0; i < depth && kept < capacity; i++) {
        uintptr_t address = (uintptr_t)raw[i];
        if (!range_holds(guard_range, address)) {
            addresses[kept++] = address;
        }
    }
    return kept;
}

static bool step_out(unw_cursor_t *cursor)
{
    loaded_begin_use();
    bool has_stepped = step_function(cursor) > 0;
    loaded_end_use();
    return has_stepped;
}

size_t unwinder_backtrace_from(ucontext_t *context, uintptr_t *addresses, size_t capacity)
{
    unw_cursor_t cursor;
    if (!begin_walk() || begin_function == NULL ||
        begin_function(&cursor, context, UNW_INIT_SIGNAL_FRAME) != 0) {
        return 0;
    }
    size_t kept = 0;
    /* As if it were a return address, which lies after its instruction's start. */
    unw_word_t address = (unw_word_t)context->uc_mcontext.gregs[REG_RIP] + 1;
    do {
        if (!range_holds(guard_range, address)) {
            addresses[kept++] = address;
        }
    } while (kept < capacity && step_out(&cursor) &&
             register_function(&cursor, UNW_REG_IP, &address) == 0);
    return kept;
}

size_t unwinder_find_slots(const void *frame, size_t depth,
                           struct return_slot slots[UNWINDER_MAX_SLOTS])
{
    unw_context_t context;
    unw_cursor_t cursor;
    if (!begin_walk() || begin_function == NULL || context_function == NULL ||
        context_function(&context) != 0 || begin_function(&cursor, &context, 0) != 0) {
        return 0;
    }
    size_t count = 0;
    unw_word_t last_top = (uintptr_t)&context;
    while (depth > 0 && step_out(&cursor)) {
        unw_word_t address = 0;
        unw_word_t top = 0;
        if (count == UNWINDER_MAX_SLOTS || register_function(&cursor, UNW_REG_IP, &address) != 0 ||
            register_function(&cursor, UNW_REG_SP, &top) != 0 || top <= last_top ||
            top - (uintptr_t)&context > DEEPEST_STACK) {
            return 0;
        }
        last_top = top;
        const uintptr_t *place = (const uintptr_t *)top - 1;
        if (unwinder_read_slot(place) != address) {
            return 0;
        }
        if ((uintptr_t)place > (uintptr_t)frame) {
            slots[count++] = (struct return_slot){place, address};
            depth -= !range_holds(guard_range, address);
        }
    }
    return count;
}

struct naming {
    uintptr_t address;
    bool is_found;
    char symbol[SYMBOL_SIZE];
};

static void read_symbol(void *data)
{
    struct naming *naming = data;
    unw_word_t offset = 0;
    naming->is_found = name_function(*address_space, naming->address, naming->symbol,
                                     sizeof(naming->symbol), &offset, NULL) == 0;
}

static void add_function_name(uintptr_t address, struct text *text)
{
    struct naming naming = {.address = address};
    if (name_function != NULL) {
        loaded_begin_use();
        with_own_descriptors(read_symbol, &naming);
        loaded_end_use();
    }
    if (!naming.is_found) {
        text_add(text, "?");
        return;
    }
    char *demangled = demangle(naming.symbol);
    struct span name = signature_of(demangled).qualified_name;
    text_add(text, "%.*s", (int)min_u64(name.length, FRAME_TEXT_SIZE / 2), name.start);
    heap_free(demangled);
}

/* libunwind opens the object's file for each name, and findings share most of their frames. */
static const char *function_name(uintptr_t address, const struct loaded_object *object)
{
    static struct table names;
    uint64_t key = hash_string(hash_mix(hash_mix(0, address), object->load_bias), object->path);
    char *name = table_get(&names, key);
    if (name == NULL) {
        struct text text = TEXT_OF_SIZE(FRAME_TEXT_SIZE);
        add_function_name(address, &text);
        name = heap_copy_string(text.bytes);
        table_put(&names, key, name);
    }
    return name;
}

void unwinder_describe(uintptr_t address, struct text *text)
{
    /* A return address lies after its call, perhaps on the next line. */
    uintptr_t call = address - 1;
    struct loaded_object object;
    if (!loaded_object_at(call, &object)) {
        text_add(text, "? (%#lx)", call);
        return;
    }
    text_add(text, "%s", function_name(call, &object));
    const char *file =
        object.path[0] != '\0' ? basename(object.path) : program_invocation_short_name;
    text_add(text, " (%s+%#lx)", file, call - object.load_bias);
}
