#include "common/results/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "common/base/heap.h"
#include "common/base/message.h"
#include "common/base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum {
    FILE_SIZE_LIMIT = 1 << 20,
    KIND_SIZE = 32
};

/* Every kind that the library or the report can find, by check. */
static const char KINDS[][KIND_SIZE] = {
    /* order */
    "read-before-copy", "read-before-write", "write-during-read", "write-during-write",
    "block-reuse", "use-before-allocation", "free-during-use", "use-after-free", "ordered-by-query",
    "host-read-before-copy", "host-write-during-read", "host-write-during-write",
    /* value */
    "overflow", "nan", "uploaded", "filled", "received", "raced", "unwritten", "corrupted",
    "first-seen", "stuck-loss-scaler", "harmless", "headroom", "underflow", "failed-check", SPIKE,
    /* graph */
    "no-gradient", "freed-graph-buffer", "overwritten-gradient",
    /* device */
    DEVICE_FAULT,
    /* collective */
    "spread", "mismatch", "never-arrived", "different-bytes", "replica-drift", "killed"};

static bool glob(const char *pattern, const char *string)
{
    return fnmatch(pattern, string, 0) == 0;
}

static bool matches_kind(const char *pattern, const struct finding *finding)
{
    return glob(pattern, finding->kind);
}

static bool matches_kernel(const char *pattern, const struct finding *finding)
{
    for (size_t i = 0; i < finding->access_count; i++) {
        if (glob(pattern, finding->accesses[i].op)) {
            return true;
        }
    }
    return false;
}

/* The pattern is tried on "path:line" and on each tail of it that starts after a slash. */
static bool matches_frame(const char *pattern, const char *frame)
{
    char storage[FRAME_TEXT_SIZE];
    struct text place = TEXT_IN(storage);
    const char *end = frame + strlen(frame);
    for (const char *in = frame; (in = strstr(in, " in ")) != NULL; in++) {
        end = in;
    }
    text_add(&place, "%.*s", (int)(end - frame), frame);
    for (const char *tail = storage; tail != NULL; tail = strchr(tail, '/')) {
        if (glob(pattern, tail) || (*tail == '/' && glob(pattern, tail + 1))) {
            return true;
        }
        tail += *tail == '/';
    }
    return false;
}

static bool matches_line(const char *pattern, const struct finding *finding)
{
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct site *site = finding->accesses[i].site;
        for (size_t depth = 0; depth < site->depth; depth++) {
            const char *frame = site->frames[depth].text;
            if (frame != NULL && matches_frame(pattern, frame)) {
                return true;
            }
        }
    }
    return false;
}

/* How many accesses, from the first, are a finding's cause and not its consequences. */
static size_t cause_count(const struct finding *finding)
{
    return is_order_finding(finding) ? finding->access_count : min_u64(finding->access_count, 1);
}

/* The pattern is tried on the path and on each head of it that ends before a dot. */
static bool matches_path(const char *pattern, const char *path)
{
    char *head = heap_copy_string(path);
    bool is_match = glob(pattern, head);
    for (char *dot; !is_match && (dot = strrchr(head, '.')) != NULL;) {
        *dot = '\0';
        is_match = glob(pattern, head);
    }
    heap_free(head);
    return is_match;
}

static bool matches_module(const char *pattern, const struct finding *finding)
{
    for (size_t i = 0; i < cause_count(finding); i++) {
        const char *path = module_path_of(&finding->accesses[i].scope);
        const char *class_name = module_class_of(&finding->accesses[i].scope);
        if ((path != NULL && matches_path(pattern, path)) ||
            (class_name != NULL && glob(pattern, class_name))) {
            return true;
        }
    }
    return false;
}

static const struct {
    const char *name;
    bool (*matches)(const char *pattern, const struct finding *finding);
} FIELDS[] = {{"kind", matches_kind},
              {"kernel", matches_kernel},
              {"line", matches_line},
              {"module", matches_module}};

static char *trimmed(char *string)
{
    while (isspace((unsigned char)*string)) {
        string++;
    }
    for (char *end = string + strlen(string); end > string && isspace((unsigned char)end[-1]);
         end--) {
        end[-1] = '\0';
    }
    return string;
}

/* A comment starts a line or follows a space. */
static char *without_comment(char *line)
{
    for (char *hash = line; (hash = strchr(hash, '#')) != NULL; hash++) {
        if (hash == line || isspace((unsigned char)hash[-1])) {
            *hash = '\0';
            break;
        }
    }
    return trimmed(line);
}

static struct suppression *parse_rule(char *line)
{
    char *colon = strchr(line, ':');
    if (colon == NULL) {
        return NULL;
    }
    *colon = '\0';
    const char *field = trimmed(line);
    const char *pattern = trimmed(colon + 1);
    for (size_t i = 0; i < COUNT_OF(FIELDS) && pattern[0] != '\0'; i++) {
        if (strcasecmp(field, FIELDS[i].name) != 0) {
            continue;
        }
        size_t size = strlen(field) + strlen(pattern) + sizeof(":");
        struct text text = text_in(heap_allocate(size), size);
        text_add(&text, "%s:%s", FIELDS[i].name, pattern);
        struct suppression *rule = HEAP_NEW(struct suppression);
        rule->rule = text.bytes;
        rule->pattern = text.bytes + strlen(field) + 1;
        rule->matches = FIELDS[i].matches;
        return rule;
    }
    return NULL;
}

/* Lines may end in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end == '\0' ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    *end = '\0';
    return line;
}

/* The edits that turn one into the other, whatever their case. */
static size_t distance(const char *kind, const char *word)
{
    size_t row[KIND_SIZE];
    size_t length = strlen(kind);
    for (size_t i = 0; i <= length; i++) {
        row[i] = i;
    }
    for (; *word != '\0'; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (kind[i - 1] != tolower((unsigned char)*word));
            diagonal = row[i];
            row[i] = min_u64(replaced, min_u64(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static void warn_of_unknown_kind(const char *path, unsigned number, const char *pattern)
{
    const char *nearest = KINDS[0];
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (glob(pattern, KINDS[i])) {
            return;
        }
        nearest = distance(KINDS[i], pattern) < distance(nearest, pattern) ? KINDS[i] : nearest;
    }
    message("%s:%u silences nothing: no kind of finding matches '%s'; the nearest is '%s'", path,
            number, pattern, nearest);
}

static struct suppression *parse_rules(const char *path, char *rest)
{
    struct suppression *rules = NULL;
    struct suppression **end = &rules;
    if (strncmp(rest, UTF8_MARK, strlen(UTF8_MARK)) == 0) {
        rest += strlen(UTF8_MARK);
    }
    for (unsigned number = 1; rest != NULL; number++) {
        char *line = without_comment(take_line(&rest));
        if (line[0] == '\0') {
            continue;
        }
        *end = parse_rule(line);
        if (*end != NULL) {
            if ((*end)->matches == matches_kind) {
                warn_of_unknown_kind(path, number, (*end)->pattern);
            }
            end = &(*end)->next;
        } else {
            message("%s:%u is ignored: a rule is kind:, kernel:, line: or module: and a pattern",
                    path, number);
        }
    }
    return rules;
}

struct suppression *suppressions_read(const char *path)
{
    FILE *file = fopen(path, "re");
    char *contents = heap_allocate(FILE_SIZE_LIMIT + 2);
    size_t size = file != NULL ? fread(contents, 1, FILE_SIZE_LIMIT + 1, file) : 0;
    struct suppression *rules = NULL;
    if (file == NULL || ferror(file)) {
        message("cannot read %s: %s; nothing is suppressed", path, strerror(errno));
    } else if (size > FILE_SIZE_LIMIT) {
        message("%s is larger than %d bytes; nothing is suppressed", path, FILE_SIZE_LIMIT);
    } else if (strlen(contents) != size) {
        message("%s is not UTF-8 text (is it UTF-16?); nothing is suppressed", path);
    } else {
        rules = parse_rules(path, contents);
    }
    if (file != NULL) {
        fclose(file);
    }
    heap_free(contents);
    return rules;
}

struct suppression *suppression_for(struct suppression *rules, const struct finding *finding)
{
    while (rules != NULL && !rules->matches(rules->pattern, finding)) {
        rules = rules->next;
    }
    return rules;
}

bool suppressions_await_path(const struct suppression *rules, const struct finding *finding)
{
    while (rules != NULL && rules->matches != matches_module) {
        rules = rules->next;
    }
    for (size_t i = 0; rules != NULL && i < cause_count(finding); i++) {
        if (awaits_path(&finding->accesses[i].scope)) {
            return true;
        }
    }
    return false;
}

bool is_in_ignored_region(const struct finding *finding)
{
    for (size_t i = 0; i < cause_count(finding); i++) {
        if (finding->accesses[i].scope.region.is_ignored) {
            return true;
        }
    }
    return false;
}
