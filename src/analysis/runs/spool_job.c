#include "analysis/runs/spool_job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/runs/summary.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "record/parts.h"
#include "record/reader.h"
#include "record/spool.h"

/* The names of parts, as record/spool.h has them. */
#define OF_JOB "*.%s." SPOOL_PART "*.jsonl"
#define OF_ELEMENT "*." SPOOL_PART "*.%s%s.*.jsonl"

struct search {
    const struct job_choice *choice;
    DIR *spool;
    const char *user; /* whose files count; NULL for anyone's */
    struct part_list list;
    struct error refusal; /* why a file of such a name was left out */
};

static void take_file(struct search *search, const char *name)
{
    int folder = dirfd(search->spool);
    struct stat status;
    struct error cause = {"it is no part of a record"};

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return;
    char *path = xasprintf("%s/%s", search->choice->spool, name);
    const char *owner = owner_name(status.st_uid);
    bool counts = !search->user || text_equal(search->user, owner);
    int fd = counts ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;

    if (!counts)
        error_set(&cause, "it belongs to %s, not to %s", owner, search->user);
    else if (fd < 0)
        error_set(&cause, "%s", strerror(errno));
    if (fd < 0 || part_list_add(&search->list, fd, path, status.st_uid, &cause) <= 0)
        error_set(&search->refusal, "%.400s: %.400s", path, cause.text);
    if (fd >= 0)
        close(fd);
    free(path);
}

/* Replace the list with the parts whose names match, and free the pattern. */
static int find_parts(struct search *search, char *pattern, struct error *error)
{
    const struct part_list *list = &search->list;

    part_list_release(&search->list);
    rewinddir(search->spool);
    for (const struct dirent *entry; (entry = readdir(search->spool));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            take_file(search, entry->d_name);
    free(pattern);
    for (size_t i = 1; i < list->count; i++)
        if (list->parts[i].owner != list->parts[0].owner)
            return fail(error, "both %s and %s have a record of job %s; choose one with --user",
                        owner_name(list->parts[0].owner), owner_name(list->parts[i].owner),
                        search->choice->id);
    return 0;
}

/* Only one part of an array's element has that name, and it leads to the job's own number. */
static int find_job(struct search *search, struct error *error)
{
    const struct part_list *list = &search->list;
    const char *id = search->choice->id;
    bool is_element = strchr(id, '_');

    if (find_parts(search, is_element ? xasprintf(OF_ELEMENT, id, "") : xasprintf(OF_JOB, id),
                   error) < 0)
        return -1;
    if (list->count > 0 && is_element) {
        const struct part *latest = list->parts;

        for (size_t i = 1; i < list->count; i++)
            latest = list->parts[i].started_ms > latest->started_ms ? &list->parts[i] : latest;
        search->user = owner_name(latest->owner);
        if (find_parts(search, xasprintf(OF_JOB, latest->job), error) < 0)
            return -1;
    }
    if (list->count > 0)
        return 0;
    if (*search->refusal.text)
        return fail(error, "cannot show job %s: %.900s", id, search->refusal.text);
    if (find_parts(search, xasprintf(OF_ELEMENT, id, "_*"), error) == 0 && list->count > 0)
        return fail(error, "job %s is an array of jobs; name one, as in %s_3", id, id);
    return fail(error,
                "%.600s has no record of job %s: it has not started, the number is wrong, or its "
                "record was removed",
                search->choice->spool, id);
}

/* Keep what the attempt in `record` tells of the job, before a later one takes its place. */
static int64_t sum_up_attempt(const struct record *record, struct words *notes)
{
    SCOPED(arena) arena = {0};
    struct run_summary run = run_summarize(record, &arena);
    int attempt = (int)max64(record->run.restart, 0) + 1;

    words_add(notes,
              "the job was requeued; attempt %d needed %s%s on a node, as --attempt %d shows",
              attempt, run.need < 0 ? "an unknown amount" : "at least ",
              run.need < 0 ? "" : format_size(run.need).text, attempt);
    return run.need;
}

static void merge_attempts(struct record *record, struct part_list *list, int32_t attempt)
{
    const struct record empty = *record;
    SCOPED(words) notes = {0};

    for (struct record next = empty; part_list_merge(list, &next); next = empty) {
        if (!next.run.format_version || (attempt && next.run.restart != attempt - 1)) {
            record_release(&next);
            continue;
        }
        /* Otherwise it was another job, with the same number. */
        if (record->run.format_version && record->run.restart < next.run.restart)
            next.earlier_need = max64(record->earlier_need, sum_up_attempt(record, &notes));
        else
            words_release(&notes);
        record_release(record);
        *record = next;
    }
    if (!attempt && text_equal(record->scheduler.state, "REQUEUED"))
        words_add(&notes, "the job was requeued after this attempt; no later one has a record yet");
    for (size_t i = 0; i < notes.count; i++)
        record_note(record, notes.list[i]);
}

int spool_job_load(struct record *record, const struct job_choice *choice, struct error *error)
{
    const char *id = choice->id, *rest = id;
    struct search search = {choice, .user = choice->user};

    if (text_take_number(&rest) < 0 || (*rest == '_' && (rest++, text_take_number(&rest) < 0)) ||
        *rest)
        return fail(error, "'%.60s' is not a job's number, such as 1234 or 1234_5", id);
    if (!search.user && geteuid() != 0)
        search.user = owner_name(geteuid());
    if (!(search.spool = opendir(choice->spool)))
        return fail(error, "cannot list the spool %.800s: %s", choice->spool, strerror(errno));
    int result = find_job(&search, error);

    closedir(search.spool);
    if (result == 0)
        merge_attempts(record, &search.list, choice->attempt);
    part_list_release(&search.list);
    if (result == 0 && !record->run.format_version)
        return fail(error, "there is no record of that attempt of job %s", id);
    const char *element = record->run.array_element;

    if (element && text_starts_with(element, id) && element[strlen(id)] == '_')
        record_note(record, "this is one element of an array; name another as NUMBER_INDEX");
    return result;
}
