#include "accounting/job_list.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accounting/cells.h"
#include "base/alloc.h"
#include "base/text.h"

void job_list_release(struct job_list *list)
{
    free(list->jobs);
    free(list->complaints);
    free(list->notes);
    table_release(&list->index);
    keyed_list_release(&list->attempts);
    arena_release(&list->arena);
    *list = (struct job_list){0};
}

static const char *intern(struct job_list *list, const char *text)
{
    return text ? must((void *)arena_intern(&list->arena, text, strnlen(text, MAX_NAME_LENGTH)))
                : NULL;
}

/* What tells a job from all others. The index keeps it only to the end of the id. */
struct job_key {
    const char *user;
    const char *cluster;
    char id[MAX_NAME_LENGTH + 1];
};

/* Returns the length of the key. */
static size_t make_key(struct job_list *list, const struct accounted_job *job, struct job_key *key)
{
    key->user = intern(list, job->user);
    key->cluster = intern(list, job->cluster);
    return offsetof(struct job_key, id) +
           strlen(cell_copy(cell_of(job->id), key->id, sizeof key->id)) + 1;
}

uint32_t job_need_mib(const struct accounted_job *job)
{
    uint32_t mib = whole_mib(job->killed ? max64(job->used, job->reserved) : job->used);

    return (uint32_t)max64(mib, job->earlier_mib);
}

uint32_t local_time_of(struct tm *date)
{
    return date->tm_year >= 70 && date->tm_year < 200 ? (uint32_t)timegm(date) : 0;
}

uint32_t local_time_at(int64_t unix_s)
{
    struct tm date;

    return unix_s > 0 && localtime_r(&(time_t){(time_t)unix_s}, &date) ? local_time_of(&date) : 0;
}

const char *job_list_keep_label(struct job_list *list, const struct accounted_job *job)
{
    char month[MAX_NAME_LENGTH];
    struct tm date;

    if (list->label == LABEL_MONTH && job->ended &&
        strftime(month, sizeof month, "%Y-%m", gmtime_r(&(time_t){job->ended}, &date)))
        return intern(list, month);
    return job->label && *job->label ? intern(list, job->label) : NULL;
}

void job_list_select(struct job_list *list)
{
    const struct job_selection *wanted = &list->selection;
    bool has_period = wanted->since || wanted->until;
    size_t kept = 0, undated = 0;
    enum scheduler scheduler = SCHEDULER_UNKNOWN;

    for (size_t i = 0; i < list->count; i++) {
        const struct accounted_job *job = &list->jobs[i];

        if (wanted->user && !text_equal(job->user, wanted->user))
            continue;
        if (has_period && !job->ended) {
            scheduler = (enum scheduler)job->scheduler;
            undated++;
        } else if (job->ended >= wanted->since && (!wanted->until || job->ended < wanted->until)) {
            list->jobs[kept++] = *job;
        }
    }
    if (undated > 0)
        job_list_note(list, "jobs that are left out because the input gives no date: %zu; %s",
                      undated, scheduler_label_advice(scheduler, LABEL_MONTH));
    if (kept < list->count)
        job_list_note(list, "--since, --until and --user keep %zu of the %zu jobs in the input",
                      kept, list->count);
    list->count = kept;
}

void job_list_add_attempt(struct job_list *list, const struct accounted_job *attempt)
{
    uint32_t *mib = keyed_item(&list->attempts, attempt->id, strlen(attempt->id), sizeof *mib);

    *mib = (uint32_t)max64(*mib, job_need_mib(attempt));
}

struct accounted_job *job_list_add(struct job_list *list, const struct accounted_job *job)
{
    struct job_key key;
    size_t length = make_key(list, job, &key);
    size_t *position = table_get(&list->index, &key, length); /* its key follows it */
    struct accounted_job next = *job;

    if (position) {
        const struct accounted_job *earlier = &list->jobs[*position];

        next.earlier_mib = (uint32_t)max64(next.earlier_mib, job_need_mib(earlier));
        next.node_mib = (uint32_t)max64(next.node_mib, earlier->node_mib);
        next.uneven |= earlier->uneven;
        list->replaced++;
    } else {
        position = must(arena_alloc(&list->arena, 1, sizeof *position + length));
        *position = list->count;
        xtable_put(&list->index, memcpy(position + 1, &key, length), length, position);
        XAPPEND(list->jobs, list->count);
    }
    next.id = (char *)(position + 1) + offsetof(struct job_key, id);
    next.user = key.user;
    next.cluster = key.cluster;
    next.select = intern(list, job->select);
    next.label = job_list_keep_label(list, job);
    if (next.killed)
        next.bound = USE_LOWER_BOUND;
    const uint32_t *attempt = table_get(&list->attempts.index, next.id, strlen(next.id));
    if (attempt)
        next.earlier_mib = (uint32_t)max64(next.earlier_mib, *attempt);
    if (!next.skipped)
        next.skipped = next.reserved <= 0 ? SKIP_NO_RESERVATION
                       : next.used < 0    ? SKIP_NO_USE
                                          : NULL;
    list->bad_in_a_row = 0;
    list->jobs[*position] = next;
    return &list->jobs[*position];
}

struct accounted_job *job_list_find(struct job_list *list, const struct accounted_job *job)
{
    struct job_key key;
    const size_t *position = table_get(&list->index, &key, make_key(list, job, &key));

    return position ? &list->jobs[*position] : NULL;
}

void job_list_complain(struct job_list *list, struct input *input, size_t line, const char *format,
                       ...)
{
    char cause[512];
    struct error whole;
    va_list arguments;

    if (++list->bad_in_a_row > MAX_BAD_IN_A_ROW) {
        error_set(input_abandon(input), "reading stopped after %d bad lines in a row",
                  MAX_BAD_IN_A_ROW);
        list->bad_in_a_row = 0;
    }
    if (++list->bad_lines > MAX_COMPLAINTS)
        return;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(&whole, "%s:%zu: %s", input_name(input), line ? line : input_line_number(input),
              cause);
    *XAPPEND(list->complaints, list->complaint_count) = intern(list, whole.text);
}

void job_list_note(struct job_list *list, const char *format, ...)
{
    char text[MAX_NAME_LENGTH];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < list->note_count; i++)
        if (strcmp(list->notes[i], text) == 0)
            return;
    if (list->note_count < MAX_COMPLAINTS)
        *XAPPEND(list->notes, list->note_count) = intern(list, text);
}

const char *scheduler_label_advice(enum scheduler scheduler, enum job_label label)
{
    static const char *const remedies[][LABEL_MONTH + 1] = {
        [SCHEDULER_SLURM] = {[LABEL_ACCOUNT] = "add Account to sacct -o",
                             [LABEL_PARTITION] = "add Partition to sacct -o",
                             [LABEL_NAME] = "add JobName to sacct -o",
                             [LABEL_MONTH] = "add End to sacct -o"},
        [SCHEDULER_PBS] = {[LABEL_ACCOUNT] = "PBS has it for jobs submitted with qsub -A or -P",
                           [LABEL_PARTITION] = "the input needs PBS's queue",
                           [LABEL_NAME] = "the input needs PBS's jobname or Job_Name",
                           [LABEL_MONTH] = "the input needs PBS's end, obittime or stime"},
        [SCHEDULER_LSF] = {[LABEL_ACCOUNT] = "add proj_name to bjobs -o",
                           [LABEL_PARTITION] = "add queue to bjobs -o",
                           [LABEL_NAME] = "add job_name to bjobs -o",
                           [LABEL_MONTH] = "add finish_time to bjobs -o, with LSB_DISPLAY_YEAR=Y"},
    };

    return remedies[scheduler][label] ? remedies[scheduler][label]
                                      : "use the output of sacct, qstat or bjobs, which has it";
}

const char *const request_scope_names[] = {
    [PER_CPU] = "CPU", [PER_NODE] = "node", [PER_JOB] = "job"};
const char *const lsf_scope_names[] = {[PER_CPU] = "task", [PER_NODE] = "host", [PER_JOB] = "job"};

char *scheduler_request(const struct wording *wording, int64_t number, char unit)
{
    enum request_scope scope = wording->scope;
    char amount[32];

    snprintf(amount, sizeof amount, "%" PRId64 "%s", number, unit == 'G' ? "gb" : "mb");
    if (wording->scheduler == SCHEDULER_PBS && scope == PER_JOB)
        return xasprintf("-l mem=%s", amount);
    if (wording->scheduler == SCHEDULER_PBS && wording->shape)
        return xasprintf("-l select=%smem=%s", wording->shape, amount);
    if (wording->scheduler == SCHEDULER_LSF)
        return xasprintf("-R 'rusage[mem=%" PRId64 "%cB/%s]'", number, unit,
                         lsf_scope_names[scope]);
    if (wording->scheduler == SCHEDULER_SLURM && scope != PER_JOB)
        return xasprintf("--mem%s=%" PRId64 "%c", scope == PER_CPU ? "-per-cpu" : "", number, unit);
    /* Slurm has no flag for a whole job. */
    return xasprintf("%" PRId64 "%c per %s", number, unit, request_scope_names[scope]);
}
