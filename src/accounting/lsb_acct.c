/* LSF's lsb.acct. A JOB_FINISH record is a row of numbers and quoted strings. Up to maxRMem its
 * layout is the same in every version; what follows is not. */
#include <inttypes.h>
#include <stdlib.h>

#include "accounting/source.h"
#include "base/alloc.h"
#include "base/buffer.h"

/* Positions from the start of the record, and then from the end of its execution hosts. */
enum {
    LSF_VERSION = 1,
    ASKED_HOST_COUNT = 22,
    INPUT_SPOOL = 32,
    EXIT_INFO = 38
};

#define TERM_MEMLIMIT "16"

/* A field that must be there. One with no role only shows that the others are where they should be.
 */
struct place {
    const char *name;
    size_t position;
    bool quoted;
    enum role role;
};

static const struct place before_hosts[] = {
    {"eventTime", 2, false, ROLE_END},      {"jobId", 3, false, ROLE_ID},
    {"numProcessors", 6, false, ROLE_CPUS}, {"startTime", 10, false, ROLE_START},
    {"userName", 11, true, ROLE_USER},      {"queue", 12, true, ROLE_PARTITION},
    {"resReq", 13, true, ROLE_REQUEST},     {NULL, 0, false, ROLES}};

static const struct place after_hosts[] = {{"jobName", 2, true, ROLE_NAME},
                                           {"projectName", 24, true, ROLE_ACCOUNT},
                                           {"loginShell", 28, true, ROLES},
                                           {"idx", 29, false, ROLE_INDEX},
                                           {"maxRMem", 30, false, ROLE_USED},
                                           {"maxRSwap", 31, false, ROLES},
                                           {NULL, 0, false, ROLES}};

struct field {
    char *text;
    bool quoted;
};

struct row {
    struct field *fields;
    size_t count;
};

static int split(struct row *row, char *at, struct error *error)
{
    for (row->count = 0; *(at += strspn(at, " \t"));) {
        bool quoted = *at == '"';
        char *out = at;

        *XAPPEND(row->fields, row->count) = (struct field){out, quoted};
        if (quoted) {
            for (at++; *at != '"' || *++at == '"'; *out++ = *at++)
                if (!*at)
                    return fail(error, "the line ends inside the quotes of field %zu", row->count);
        } else {
            out = at += strcspn(at, " \t");
            at += *at != '\0';
        }
        *out = '\0';
    }
    return 0;
}

/* Give the fields their roles. A number that is not known is -1. */
static int take_fields(struct source *source, const struct row *row, size_t from,
                       const struct place *place, struct error *error)
{
    for (; place->name; place++) {
        size_t at = from + place->position;

        if (at >= row->count)
            return fail(error, "the record ends before %s", place->name);
        char *text = row->fields[at].text;

        if (!place->quoted && strcmp(text, "-1") == 0)
            *text = '\0';
        if (row->fields[at].quoted != place->quoted ||
            (!place->quoted && text[strspn(text, DIGITS)]))
            return fail(error, "field %zu should be the %s %s, but is \"%.40s\"", at + 1,
                        place->quoted ? "string" : "number", place->name, text);
        source_set(source, place->role, text);
    }
    return 0;
}

/* Move `at` past a list of hosts that starts with its length, and make it the row's. */
static int take_hosts(struct source *source, const struct row *row, size_t *at, const char *name,
                      struct error *error)
{
    SCOPED(buffer) hosts = {0};

    if (take_fields(source, row, *at, (struct place[2]){{name, .role = ROLES}}, error) < 0)
        return -1;
    for (int64_t count = strtoll(row->fields[(*at)++].text, NULL, 10); count > 0; count--, ++*at) {
        if (*at >= row->count || !row->fields[*at].quoted)
            return fail(error, "the record has fewer hosts than %s says", name);
        buffer_printf(&hosts, "%s:", row->fields[*at].text);
    }
    if (hosts.failed)
        out_of_memory();
    source_printf(source, ROLE_HOSTS, "%s", buffer_text(&hosts));
    return 0;
}

/* Versions disagree on what lies between maxRMem and effectiveResReq, so it is found by its
 * neighbours: it follows three numbers and is followed by a string. NULL if there is none. */
static const char *effective_requirement(const struct row *row, size_t from)
{
    const char *found = NULL;

    for (size_t i = from; i + 1 < row->count; i++) {
        const struct field *at = &row->fields[i];

        if (!at->quoted || !at[1].quoted || at[-1].quoted || at[-2].quoted || at[-3].quoted)
            continue;
        if (strchr(at->text, '['))
            return at->text;
        found = "";
    }
    return found;
}

/* Make of the record the row that bjobs would have printed. */
static int add_job(struct source *source, const struct row *row, struct error *error)
{
    const struct field *fields = row->fields;
    char *const *values = source->values;
    size_t at = ASKED_HOST_COUNT;

    source_start_row(source, input_line_number(source->input));
    if (take_fields(source, row, 0, before_hosts, error) < 0 ||
        take_hosts(source, row, &at, "numAskedHosts", error) < 0 ||
        take_hosts(source, row, &at, "numExHosts", error) < 0 ||
        take_fields(source, row, at, after_hosts, error) < 0)
        return -1;
    const char *requirement = effective_requirement(row, at + INPUT_SPOOL + 1);
    int64_t start = source_time(source, ROLE_START), end = source_time(source, ROLE_END);

    if (!requirement && strtol(fields[LSF_VERSION].text, NULL, 10) >= 10)
        return fail(error, "the record is cut short after maxRMem");
    if (requirement && *requirement)
        source_printf(source, ROLE_REQUEST, "%s", requirement);
    /* The hosts give the slots. A job that never started was given nothing, whatever it asked for.
     */
    *values[*values[ROLE_HOSTS] ? ROLE_CPUS : ROLE_REQUEST] = '\0';
    if (*values[ROLE_USED])
        source_printf(source, ROLE_USED, "%sK", values[ROLE_USED]);
    if (start > 0 && end >= start)
        source_printf(source, ROLE_ELAPSED, "%" PRId64, end - start);
    if (at + EXIT_INFO < row->count && fields[at + EXIT_INFO - 1].quoted &&
        strcmp(fields[at + EXIT_INFO].text, TERM_MEMLIMIT) == 0)
        source_printf(source, ROLE_EXIT, "TERM_MEMLIMIT");
    source->form->read_row(source);
    return 0;
}

int lsb_acct_read(struct source *source)
{
    struct row row = {0};
    struct error cause;
    size_t length;

    for (char *line; (line = source_line(source, &length));) {
        line += strspn(line, " \t");
        if (!*line || *line == '#')
            continue;
        if (*line != '"')
            source_complain(source, 0,
                            "not an lsb.acct record, which starts with its type in quotes");
        else if (split(&row, line, &cause) < 0 || (strcmp(row.fields[0].text, "JOB_FINISH") == 0 &&
                                                   add_job(source, &row, &cause) < 0))
            source_complain(source, 0, "%s", cause.text);
    }
    free(row.fields);
    return 0;
}
