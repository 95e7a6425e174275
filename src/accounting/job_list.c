#include "accounting/job_list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"

void job_list_release(struct job_list *list)
{
    free(list->jobs);
    free(list->complaints);
    free(list->notes);
    free(list->index);
    table_release(&list->attempts);
    arena_release(&list->arena);
    arena_release(&list->ids);
    *list = (struct job_list){0};
}

static const char *intern(struct job_list *list, const char *text)
{
    return text ? must((void *)arena_intern(&list->arena, text, strnlen(text, MAX_NAME_LENGTH)))
                : NULL;
}

/* With the hash at hand, neither a collision nor growth has to fetch an account from memory. */
struct job_list_slot {
    uint32_t hash;
    uint32_t number; /* the account's position plus one; 0 in a free slot */
};

static uint32_t hash_of(const struct accounted_job *account)
{
    uint64_t hash = text_hash(TEXT_HASH_START ^ (uintptr_t)account->user ^
                                  (uint64_t)(uintptr_t)account->cluster << 24,
                              account->id, strlen(account->id));

    return (uint32_t)(hash ^ hash >> 32);
}

/* The slot of `account`, or else a free one. NULL matches no account. */
static struct job_list_slot *find_slot(const struct job_list *list, uint32_t hash,
                                       const struct accounted_job *account)
{
    for (size_t i = hash;; i++) {
        struct job_list_slot *slot = &list->index[i & (list->index_size - 1)];

        if (!slot->number)
            return slot;
        const struct accounted_job *other = &list->jobs[slot->number - 1];
        if (account && slot->hash == hash && other->user == account->user &&
            other->cluster == account->cluster && strcmp(other->id, account->id) == 0)
            return slot;
    }
}

static void grow_index(struct job_list *list)
{
    struct job_list_slot *old = list->index;
    size_t old_size = list->index_size;

    list->index_size = old_size ? 2 * old_size : 1024;
    list->index = xcalloc(list->index_size, sizeof *list->index);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].number)
            *find_slot(list, old[i].hash, NULL) = old[i];
    free(old);
}

/* The job of the same cluster, id and user as `key`, whose names are interned; or NULL. */
static struct accounted_job *look_up(struct job_list *list, const struct accounted_job *key)
{
    while (2 * list->count >= list->index_size)
        grow_index(list);
    while (list->indexed < list->count) {
        uint32_t hash = hash_of(&list->jobs[list->indexed++]);

        *find_slot(list, hash, NULL) = (struct job_list_slot){hash, (uint32_t)list->indexed};
    }
    uint32_t number = find_slot(list, hash_of(key), key)->number;
    return number ? &list->jobs[number - 1] : NULL;
}

uint32_t job_need_mib(const struct accounted_job *job)
{
    uint32_t mib = whole_mib(job->killed ? max64(job->used, job->reserved) : job->used);

    return (uint32_t)max64(mib, job->earlier_mib);
}

uint16_t job_list_month(const struct job_list *list, int64_t time_s)
{
    time_t time = (time_t)time_s;
    struct tm date;

    if (list->label != LABEL_MONTH || time_s <= 0 || time_s > UINT32_MAX ||
        !localtime_r(&time, &date))
        return 0;
    return month_of(1900 + date.tm_year, 1 + date.tm_mon);
}

void job_list_add_attempt(struct job_list *list, const struct accounted_job *attempt)
{
    size_t length = strnlen(attempt->id, MAX_NAME_LENGTH);
    uint32_t *mib = table_get(&list->attempts, attempt->id, length);

    if (!mib) {
        mib = must(arena_alloc(&list->arena, 1, sizeof *mib + length));
        xtable_put(&list->attempts, memcpy(mib + 1, attempt->id, length), length, mib);
    }
    *mib = (uint32_t)max64(*mib, job_need_mib(attempt));
}

static const char *keep_label(struct job_list *list, enum job_label label, const char *text)
{
    return list->label == label && text && *text ? intern(list, text) : NULL;
}

struct accounted_job *job_list_add(struct job_list *list, const struct accounted_job *account)
{
    struct accounted_job next = *account;
    size_t id_length = strnlen(account->id, MAX_NAME_LENGTH);

    list->bad_in_a_row = 0;
    next.id = memcpy(must(arena_alloc(&list->ids, id_length + 1, 1)), account->id, id_length);
    next.user = intern(list, account->user);
    next.cluster = intern(list, account->cluster);
    next.select = intern(list, account->select);
    next.account = keep_label(list, LABEL_ACCOUNT, account->account);
    next.partition = keep_label(list, LABEL_PARTITION, account->partition);
    next.name = keep_label(list, LABEL_NAME, account->name);
    if (next.killed)
        next.bound = USE_LOWER_BOUND;
    const uint32_t *attempt =
        list->attempts.count ? table_get(&list->attempts, next.id, id_length) : NULL;
    if (attempt)
        next.earlier_mib = (uint32_t)max64(next.earlier_mib, *attempt);
    if (!next.skipped)
        next.skipped = next.reserved <= 0 ? SKIP_NO_RESERVATION
                       : next.used < 0    ? SKIP_NO_USE
                                          : NULL;
    /* Schedulers mostly list jobs by rising id. Such a job is new, which saves a look in the index:
     * a miss of the cache. */
    bool is_highest = !list->highest_id || strverscmp(next.id, list->highest_id) > 0;
    struct accounted_job *kept = is_highest ? NULL : look_up(list, &next);
    if (is_highest)
        list->highest_id = next.id;
    if (kept) {
        next.earlier_mib = (uint32_t)max64(next.earlier_mib, job_need_mib(kept));
        next.node_mib = (uint32_t)max64(next.node_mib, kept->node_mib);
        next.uneven |= kept->uneven;
        list->replaced++;
    } else {
        kept = XAPPEND(list->jobs, list->count);
    }
    *kept = next;
    return kept;
}

struct accounted_job *job_list_find(struct job_list *list, const struct accounted_job *account)
{
    struct accounted_job key = {.id = account->id,
                                .user = intern(list, account->user),
                                .cluster = intern(list, account->cluster)};

    return look_up(list, &key);
}

void job_list_complain(struct job_list *list, struct input *input, size_t line, const char *format,
                       ...)
{
    char cause[512];
    struct error whole;
    va_list arguments;

    if (++list->bad_in_a_row > MAX_BAD_IN_A_ROW) {
        error_set(&whole, "reading stopped after %d bad lines in a row", MAX_BAD_IN_A_ROW);
        input_abandon(input, whole.text);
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
