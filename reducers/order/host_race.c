#include "reducers/order/host_race.h"

#include <inttypes.h>

#include "common/results/finding.h"
#include "reducers/findings/finding_access.h"
#include "reducers/order/streams.h"

struct wording {
    const char *kind;
    const char *host_verb;
    const char *stream_verb;
};

static const struct wording READ_BEFORE_COPY = {"host-read-before-copy", "read", "writing"};
static const struct wording WRITE_DURING_READ = {"host-write-during-read", "wrote to", "reading"};
static const struct wording WRITE_DURING_WRITE = {"host-write-during-write", "wrote to", "writing"};

static const struct wording *wording_of(enum direction of_stream, enum direction of_host)
{
    if (of_host == READS) {
        return &READ_BEFORE_COPY;
    }
    return of_stream & WRITES ? &WRITE_DURING_WRITE : &WRITE_DURING_READ;
}

/* No allocation site: PyTorch's pinned allocator hands one allocation to tensor after tensor. */
static void describe_buffer(struct finding *finding, const struct view *view)
{
    struct text text = TEXT_IN(finding->buffer);
    text_add(&text, "%" PRIu64 " bytes of pinned host memory", view_size(view));
}

static void add_stream_side(struct finding *finding, const struct transfer_in_flight *transfer)
{
    const char *role = transfer->access.direction & WRITES ? "written" : "read";
    finding_add_op(finding, role, &transfer->label);
}

static void add_host_side(struct finding *finding, const struct host_access *host, uint64_t offset)
{
    bool is_read = host->direction == READS;
    struct finding_access *access = finding_add_host_action(finding, is_read ? "read" : "written",
                                                            is_read ? "load" : "store", host->site);
    access->scope = host->scope;
    struct text detail = TEXT_IN(access->detail);
    text_add(&detail, "at byte %" PRIu64, offset);
}

void host_race_report(const struct transfer_in_flight *transfer, const struct host_access *host)
{
    const struct op_label *label = &transfer->label;
    const struct wording *wording = wording_of(transfer->access.direction, host->direction);
    uint64_t key = hash_string(finding_scope_key(&label->scope), wording->kind);
    key = hash_mix(hash_string(key, label->name), label->site->digest);
    key = hash_mix(hash_mix(key, finding_scope_key(&host->scope)), host->site->digest);
    struct finding *finding = finding_open(key);
    if (finding == NULL) {
        return;
    }
    const char *work = transfer->is_copy ? "copy" : "stream's op";
    finding->check = "order";
    finding->kind = wording->kind;
    finding->severity = SEVERITY_ERROR;
    finding->step = label->step;
    struct text message = TEXT_IN(finding->message);
    text_add(&message, "the host %s pinned memory that a %s may still be %s", wording->host_verb,
             work, wording->stream_verb);
    describe_buffer(finding, &transfer->access.view);
    add_stream_side(finding, transfer);
    add_host_side(finding, host, host->address - transfer->access.view.base);
    struct text advice = TEXT_IN(finding->advice);
    text_add(&advice,
             "The host has not waited for the %s. Synchronize %s first, or an event recorded on it "
             "after the %s.",
             work, finding->accesses[0].stream, work);
    finding_publish(finding);
}
