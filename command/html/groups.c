#include "command/html/groups.h"

#include <inttypes.h>

#include "command/html/markup.h"
#include "command/html/page.h"
#include "command/html/step_records.h"
#include "command/ranks/rank_list.h"
#include "command/shell/variety.h"
#include "command/text/print_report.h"
#include "common/base/heap.h"
#include "report/text/render.h"

/* The first of each kind takes the place of a later one of another, among those that are shown. */
static json_t *with_every_kind_shown(json_t *groups)
{
    size_t count = json_array_size(groups);
    bool *is_first = heap_allocate(count + 1);
    struct table seen = {0};
    for (size_t i = 0; i < count; i++) {
        is_first[i] = is_first_of_kind(&seen, group_leader(groups, i));
    }
    size_t places_kept = seen.count + 1; /* one is for the verdict, which moves to the front */
    size_t free_places = SHOWN_GROUPS - min_u64(places_kept, SHOWN_GROUPS);
    json_t *shown = json_array();
    json_t *rest = json_array();
    for (size_t i = 0; i < count; i++) {
        bool takes_place = !is_first[i] && free_places > 0;
        free_places -= takes_place;
        json_array_append(is_first[i] || takes_place ? shown : rest, json_array_get(groups, i));
    }
    json_array_extend(shown, rest);
    json_decref(rest);
    json_decref(groups);
    heap_free(seen.slots);
    heap_free(is_first);
    return shown;
}

json_t *groups_of(const json_t *findings)
{
    size_t count = json_array_size(findings);
    json_t **led_by = (json_t **)heap_allocate(count * sizeof(json_t *));
    json_t *groups = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *finding = json_array_get(findings, i);
        size_t leader = (size_t)number_field(finding, "same_as");
        if (!is_folded(finding)) {
            led_by[i] = json_pack("[O]", finding);
            json_array_append_new(groups, led_by[i]);
        } else if (has_field(finding, "same_as") && leader < count) {
            json_array_append(led_by[leader], finding);
        }
    }
    heap_free((void *)led_by);
    return with_every_kind_shown(groups);
}

const json_t *group_leader(const json_t *groups, size_t index)
{
    return json_array_get(json_array_get(groups, index), 0);
}

uint32_t rank_of(const json_t *record)
{
    return step_field(record, "rank");
}

static void put_place(FILE *out, const json_t *finding)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    const json_t *ranks = json_object_get(finding, "ranks");
    text_add_ranks(&line, ranks);
    if (json_array_size(ranks) == 1) {
        text_add(&line, " on ");
        add_place(&line, finding);
    }
    put(out, "<bdi>%s</bdi>", line.bytes);
}

static void put_echoes(FILE *out, const json_t *finding)
{
    struct text line = TEXT_OF_SIZE(RENDERED_SUMMARY_SIZE);
    const json_t *ranks = json_object_get(finding, "echo_ranks");
    if (ranks != NULL) {
        text_add_ranks(&line, ranks);
        put(out, " · %s received it", line.bytes);
    }
}

void put_whereabouts(FILE *out, const json_t *group)
{
    const json_t *leader = json_array_get(group, 0);
    uint64_t sightings = 0;
    for (size_t i = 0; i < json_array_size(group); i++) {
        sightings += (uint64_t)number_field(json_array_get(group, i), "count");
    }
    put(out, "<p class=\"where\">");
    put_place(out, leader);
    if (step_field(leader, "step") != 0) {
        put(out, " · step %'u", step_field(leader, "step"));
    }
    static const char *const NAMES[] = {"phase", "module", "region"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (string_field(leader, NAMES[i])[0] != '\0') {
            put(out, " · <bdi>%s</bdi>", string_field(leader, NAMES[i]));
        }
    }
    if (sightings > 1) {
        put(out, " · seen %'" PRIu64 " times", sightings);
    }
    put_echoes(out, leader);
    const json_t *consequences = json_object_get(leader, "consequences");
    for (size_t i = 0; i < json_array_size(consequences); i++) {
        put(out, " · then <bdi>%s</bdi>", string_at(consequences, i, ""));
    }
    put(out, "</p>");
}

bool is_origin(const json_t *finding)
{
    bool lacks_step = field_is(finding, "check", "collective") && step_field(finding, "step") == 0;
    bool is_echo = has_field(finding, "echo_of") || field_is(finding, "kind", "received");
    return severity_of(finding) == SEVERITY_ERROR && !is_race(finding) && !is_echo && !lacks_step;
}

bool is_race(const json_t *finding)
{
    return field_is(finding, "check", "order") &&
           json_array_size(json_object_get(finding, "accesses")) >= 2;
}
