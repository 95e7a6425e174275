#include "record/parts.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/keyed_list.h"
#include "base/text.h"
#include "record/reader.h"

#define CAUSE_NO_END "its part of the record has no end, as when a node or its sampler dies"

enum {
    MAX_HEAD = 1024 * 1024 /* bytes up to the end of a part's node line */
};

struct timed_step {
    int64_t time_ms;
    size_t index;
    struct step step;
};

struct merge {
    struct record *record;
    int32_t node;      /* the id of the part that is being read */
    int64_t offset_ms; /* its start, on the job's clock */
    int64_t known_ms;  /* its last update */
    struct end end;    /* the job's */
    bool running;
    struct timed_step *steps;
    size_t step_count;
};

const char *owner_name(uid_t owner)
{
    static struct keyed_list names;
    char **name = keyed_item(&names, &owner, sizeof owner, sizeof *name);

    if (!*name) {
        const struct passwd *account = getpwuid(owner);

        *name = account ? xstrdup(account->pw_name) : xasprintf("%u", owner);
    }
    return *name;
}

int open_listed(const char *path, uid_t owner, struct error *error)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == owner)
        return fd;
    error_set(error, "%s", fd < 0 ? strerror(errno) : "it has been replaced");
    if (fd >= 0)
        close(fd);
    return -1;
}

int part_list_add(struct part_list *list, int fd, const char *path, uid_t owner,
                  struct error *error)
{
    SCOPED(record) head = {0};
    SCOPED(record_reader) reader = {.record = &head};
    const struct run *run = &head.run;
    char bytes[KIB];
    ssize_t length = 0;

    for (off_t at = 0; at < MAX_HEAD && head.node_count == 0; at += length)
        if ((length = pread(fd, bytes, sizeof bytes, at)) <= 0 ||
            record_reader_feed(&reader, bytes, (size_t)length, error) < 0)
            break;
    const struct node *node = record_node(&head, (int64_t)head.node_count - 1);

    if (run->format_version > RECORD_FORMAT_VERSION || !run->hosts || !run->scheduler_job || !node)
        return 0;
    if (owner != 0 && owner != geteuid() && !text_equal(run->user, owner_name(owner)) &&
        !isdigit((unsigned char)*owner_name(owner)))
        return fail(error, "it claims to be of another user's job, but belongs to %s",
                    owner_name(owner));
    *XAPPEND(list->parts, list->count) =
        (struct part){must((void *)arena_text(&list->arena, path)),
                      owner,
                      must((void *)arena_text(&list->arena, run->scheduler_job)),
                      must((void *)arena_text(&list->arena, run->hosts)),
                      must((void *)arena_text(&list->arena, node_scheduler_host(node))),
                      run->restart,
                      max64(run->started_unix_ms, 0)};
    return 1;
}

static void shift(int64_t *time_ms, int64_t offset_ms, int64_t earliest_ms)
{
    if (*time_ms != UNKNOWN)
        *time_ms = clamp64(*time_ms + offset_ms, earliest_ms, MAX_FIGURE);
}

void entry_shift_times(struct entry *entry, int64_t offset_ms, int64_t earliest_ms)
{
    struct update *update = &entry->update;

    if (entry->kind == ENTRY_READING)
        shift(&entry->reading.time_ms, offset_ms, 0);
    if (entry->kind == ENTRY_STACKS)
        shift(&entry->stacks.time_ms, offset_ms, 0);
    if (entry->kind == ENTRY_INCIDENT)
        shift(&entry->incident.time_ms, offset_ms, 0);
    if (entry->kind == ENTRY_END)
        shift(&entry->end.time_ms, offset_ms, 0);
    if (entry->kind != ENTRY_UPDATE)
        return;
    for (size_t i = 0; i < update->track_count; i++) {
        struct track *track = &update->tracks[i];

        shift(&track->ended_ms, offset_ms, 0);
        shift(&track->statistics.peak_time_ms, offset_ms, 0);
        for (size_t j = 0; j < track->point_count; j++)
            shift(&track->points[j].time_ms, offset_ms,
                  track->kind == TRACK_NODE ? earliest_ms : 0);
    }
    for (size_t i = 0; i < update->series_count; i++)
        for (size_t j = 0; j < update->series[i].point_count; j++)
            shift(&update->series[i].points[j].time_ms, offset_ms, earliest_ms);
    shift(&update->time_ms, offset_ms, earliest_ms);
}

/* A step's line has no time, so it goes by the update that follows it. */
static void time_new_steps(struct merge *merge)
{
    for (size_t i = merge->step_count; i < merge->record->step_count; i++)
        *XAPPEND(merge->steps, merge->step_count) =
            (struct timed_step){merge->known_ms, i, merge->record->steps[i]};
}

/* Every part has the run, and the steps that it saw. */
static bool adapt_entry(void *context, struct entry *entry)
{
    struct merge *merge = context;
    const struct record *record = merge->record;

    entry_shift_times(entry, merge->offset_ms, 0);
    switch (entry->kind) {
    case ENTRY_RUN:
        return !record->run.format_version;
    case ENTRY_STEP:
        return !entry->step.name ||
               !table_get(&record->step_names, entry->step.name, strlen(entry->step.name));
    case ENTRY_NODE:
        entry->node.id = merge->node;
        return true;
    case ENTRY_UPDATE:
        entry->update.node = merge->node;
        merge->known_ms = max64(merge->known_ms, entry->update.time_ms);
        time_new_steps(merge);
        return true;
    case ENTRY_INCIDENT:
        entry->incident.node = entry->incident.node == UNKNOWN ? (int32_t)UNKNOWN : merge->node;
        return true;
    default:
        return entry->kind == ENTRY_SCHEDULER || entry->kind == ENTRY_END;
    }
}

static void merge_part(struct merge *merge, const struct part *part, bool is_first_host)
{
    struct record *record = merge->record;
    struct error cause;
    SCOPED(record_reader) reader = {record, open_listed(part->path, part->owner, &cause),
                                    .adapt = adapt_entry, merge, is_first_host};

    merge->known_ms = merge->offset_ms;
    record->end = END_UNKNOWN;
    record->running = false;
    bool failed = reader.fd < 0 || record_reader_read(&reader, &cause) < 0;
    const struct node *node = record_node(record, merge->node);

    if (reader.fd >= 0)
        close(reader.fd);
    if (failed)
        error_set(&cause, "its part of the record cannot be read: %.600s", cause.text);
    if (node && (failed || (!record->running && !record_has_end(record))))
        record_lose_host(record, node->host, merge->known_ms, failed ? cause.text : CAUSE_NO_END);
    merge->running |= record->running;
    merge->end.time_ms = max64(merge->end.time_ms, record->end.time_ms);
    if (record->end.outcome != OUTCOME_UNKNOWN) {
        merge->end.outcome = record->end.outcome;
        merge->end.exit_status = record->end.exit_status;
    }
    time_new_steps(merge);
    merge->node++;
}

static int compare_steps(const void *left, const void *right)
{
    const struct timed_step *a = left, *b = right;

    return a->time_ms != b->time_ms ? compare64(a->time_ms, b->time_ms)
                                    : compare64((int64_t)a->index, (int64_t)b->index);
}

static bool keep_first_host(void *first, const char *host)
{
    snprintf(first, NAME_MAX + 1, "%s", host);
    return false;
}

/* The first host asks the scheduler how the job ended. It is read last, so that its word stands. */
static void merge_attempt(struct record *record, const struct part *parts, size_t count)
{
    struct merge merge = {record, .end = END_UNKNOWN};
    char first[NAME_MAX + 1] = "";

    hostlist_each(parts->hosts, keep_first_host, first);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            merge.offset_ms = parts[i].started_ms - parts->started_ms;
            if (text_equal(parts[i].host, first) == pass)
                merge_part(&merge, &parts[i], pass);
        }
    }
    SORT(merge.steps, merge.step_count, compare_steps);
    for (size_t i = 0; i < merge.step_count; i++)
        record->steps[i] = merge.steps[i].step;
    free(merge.steps);
    record->run.started_unix_ms = parts->started_ms;
    record->run.started_unix_s = parts->started_ms / 1000;
    record->running = merge.running;
    record->end = merge.running ? END_UNKNOWN : merge.end;
    record_close_parts(record);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;

    if (a->owner != b->owner)
        return compare64(a->owner, b->owner);
    if (a->job != b->job)
        return strcmp(a->job, b->job);
    return a->started_ms != b->started_ms ? compare64(a->started_ms, b->started_ms)
                                          : strcmp(a->path, b->path);
}

const struct part *part_list_merge(struct part_list *list, struct record *record)
{
    SCOPED(table) by_host = {0};
    size_t count = 0;

    if (list->merged == list->count)
        return NULL;
    if (list->merged == 0)
        SORT(list->parts, list->count, compare_parts);
    struct part *first = &list->parts[list->merged];

    for (; list->merged < list->count; list->merged++) {
        const struct part *part = &list->parts[list->merged];
        const struct part *earlier = table_get(&by_host, part->host, strlen(part->host));

        /* A host's second part is a copy, or of a later job that has the same number. */
        if (part->owner != first->owner || part->job != first->job ||
            part->restart != first->restart || part->hosts != first->hosts ||
            (earlier && earlier->started_ms != part->started_ms))
            break;
        if (!earlier) {
            first[count] = *part;
            xtable_put(&by_host, part->host, strlen(part->host), &first[count++]);
        }
    }
    merge_attempt(record, first, count);
    return first;
}

void part_list_release(struct part_list *list)
{
    free(list->parts);
    arena_release(&list->arena);
    *list = (struct part_list){0};
}
