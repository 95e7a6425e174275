#include "collector/missing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hostlist.h"

enum {
    MAX_STEP_SIZE = 1 << 26,
    MAX_LIST_LENGTH = 400,
    SHORTEST_TELLING_RUN_MS = 2000
};

/* Which ranks of one step were seen. */
struct attendance {
    const struct step *step;
    unsigned char *seen;
    bool current; /* some rank of it is in the snapshot, so it is not an earlier or later step */
};

struct sheet {
    struct rollcall *rollcall;
    int32_t round;
    struct attendance *steps;
    size_t step_count;
    struct table by_name;
    int64_t time_ms;
    bool host_missing;
};

void rollcall_release(struct rollcall *rollcall)
{
    free(rollcall->farewells);
}

static void add_gap(struct sheet *sheet, struct gap gap)
{
    struct journal *journal = sheet->rollcall->journal;

    gap.round = sheet->round;
    gap.host = journal_text(journal, gap.host);
    gap.ranks = journal_text(journal, gap.ranks);
    gap.cause = journal_text(journal, gap.cause);
    sheet->host_missing |= gap.host != NULL;
    journal_add(journal, &(struct entry){ENTRY_GAP, .gap = gap});
}

static void tick(struct sheet *sheet, const char *step, int32_t rank, bool current)
{
    struct attendance *attendance = step ? table_get(&sheet->by_name, step, strlen(step)) : NULL;

    if (attendance && rank >= 0 && rank < attendance->step->size) {
        attendance->seen[rank] = 1;
        attendance->current |= current;
    }
}

static void tick_reading(struct sheet *sheet, const struct reading *reading, bool current)
{
    for (size_t i = 0; i < reading->rank_count; i++)
        tick(sheet, reading->ranks[i].step, reading->ranks[i].rank, current);
}

static void open_sheet(struct sheet *sheet)
{
    const struct rollcall *rollcall = sheet->rollcall;
    const struct record *record = &rollcall->journal->record;

    sheet->steps = xcalloc(record->step_count, sizeof *sheet->steps);
    for (size_t i = 0; i < record->step_count; i++) {
        const struct step *step = &record->steps[i];

        if (step->size <= 0 || step->size > MAX_STEP_SIZE)
            continue;
        struct attendance *attendance = &sheet->steps[sheet->step_count++];
        *attendance = (struct attendance){step, xcalloc((size_t)step->size, 1), false};
        xtable_put(&sheet->by_name, step->name, strlen(step->name), attendance);
    }
    for (size_t i = 0; i < rollcall->farewell_count; i++)
        tick_reading(sheet, &rollcall->farewells[i], sheet->round == UNKNOWN);
}

static void list_unseen(const struct attendance *attendance, struct buffer *list)
{
    for (int32_t first = 0; first < attendance->step->size; first++) {
        int32_t last = first;

        if (attendance->seen[first])
            continue;
        if (list->length > MAX_LIST_LENGTH) {
            buffer_add_text(list, ",...");
            return;
        }
        while (last + 1 < attendance->step->size && !attendance->seen[last + 1])
            last++;
        buffer_printf(list, "%s%d", list->length ? "," : "", first);
        if (last > first)
            buffer_printf(list, "-%d", last);
        first = last;
    }
}

size_t rollcall_launched_steps(const struct rollcall *rollcall)
{
    const struct record *record = &rollcall->journal->record;

    return record->step_count -
           (table_get(&record->step_names, STEP_COMMAND, strlen(STEP_COMMAND)) != NULL);
}

bool rollcall_saw_no_launch(const struct rollcall *rollcall)
{
    return rollcall->expects_ranks && rollcall_launched_steps(rollcall) == 0;
}

static void name_unseen_launch(struct sheet *sheet)
{
    const struct rollcall *rollcall = sheet->rollcall;
    struct unseen unseen = {NULL, NULL};

    if (rollcall->find_unseen)
        unseen = rollcall->find_unseen(rollcall->context, sheet->round == UNKNOWN);
    if (!unseen.command && !rollcall_saw_no_launch(rollcall))
        return;
    bool is_only = rollcall_launched_steps(rollcall) == 0;
    char *ranks = is_only ? xstrdup("all") : xasprintf("all of %s", unseen.command);
    char *cause = unseen.cause ? xasprintf("%s was started, and %s", unseen.command, unseen.cause)
                               : xstrdup(rollcall->excuses.absent_ranks);

    add_gap(sheet, (struct gap){.time_ms = sheet->time_ms, .ranks = ranks, .cause = cause});
    free(ranks);
    free(cause);
}

struct host_check {
    struct sheet *sheet;
    struct table heard; /* by name without the domain */
    size_t count;
};

static bool check_host(void *context, const char *host)
{
    struct host_check *check = context;

    if (!table_get(&check->heard, host, host_short_length(host)) && strcmp(host, "localhost") != 0)
        add_gap(check->sheet, (struct gap){.time_ms = check->sheet->time_ms,
                                           .host = host,
                                           .cause = check->sheet->rollcall->excuses.never_spoke});
    return ++check->count < MAX_NODES;
}

/* Where no launcher lists its daemons, the step's own list of hosts shows which never spoke. */
static void name_silent_hosts(struct sheet *sheet, const struct step *step)
{
    const struct peers *peers = sheet->rollcall->peers;
    struct host_check check = {.sheet = sheet};

    for (size_t id = 1; id < peers->count; id++) {
        const char *host = peers->all[id].host;

        if (host)
            xtable_put(&check.heard, host, host_short_length(host), sheet);
    }
    hostlist_each(step->hosts, check_host, &check);
    table_release(&check.heard);
}

static void close_sheet(struct sheet *sheet, int64_t time_ms)
{
    sheet->time_ms = time_ms;
    name_unseen_launch(sheet);
    for (size_t i = 0; i < sheet->step_count; i++) {
        const struct attendance *attendance = &sheet->steps[i];
        struct buffer list = {0};

        if (attendance->current)
            list_unseen(attendance, &list);
        if (list.length && attendance->step->hosts)
            name_silent_hosts(sheet, attendance->step);
        if (list.length)
            add_gap(sheet,
                    (struct gap){.time_ms = time_ms,
                                 .ranks = list.data,
                                 .step = attendance->step->name,
                                 .cause = sheet->host_missing
                                              ? "they probably run on the hosts that are missing"
                                              : sheet->rollcall->excuses.absent_ranks});
        buffer_release(&list);
        free(attendance->seen);
    }
    free(sheet->steps);
    table_release(&sheet->by_name);
}

static const char *cause_of_silence(const struct rollcall *rollcall, const struct peer *peer)
{
    if (peer->state == PEER_LOST)
        return peer->cause;
    return peer->state == PEER_LIVE ? rollcall->excuses.fell_silent : rollcall->excuses.never_spoke;
}

void rollcall_snapshot(struct rollcall *rollcall, int32_t round)
{
    const struct snapshot *snapshot = &rollcall->journal->record.snapshots[round];
    struct sheet sheet = {.rollcall = rollcall, .round = round};

    open_sheet(&sheet);
    for (size_t id = 0; id < rollcall->peers->count; id++) {
        const struct peer *peer = &rollcall->peers->all[id];

        if ((peer_is_awaited(peer) || peer->state == PEER_LOST) &&
            !snapshot_reading(snapshot, (int32_t)id))
            add_gap(&sheet, (struct gap){.time_ms = snapshot->round.time_ms,
                                         .host = peer->host,
                                         .cause = cause_of_silence(rollcall, peer)});
    }
    for (size_t i = 0; i < snapshot->reading_count; i++)
        tick_reading(&sheet, snapshot->readings[i], true);
    close_sheet(&sheet, snapshot->round.time_ms);
}

void rollcall_marks(struct rollcall *rollcall)
{
    const struct record *record = &rollcall->journal->record;
    /* By now every node has said farewell, which tells nothing about the time of a mark. */
    struct rollcall then = {
        rollcall->journal, rollcall->peers,
        .excuses = {NULL, NULL, "they had not started, had ended, or their node did not answer"}};

    then.excuses.never_spoke = then.excuses.absent_ranks;
    for (size_t round = 0; round < record->snapshot_count; round++) {
        const struct snapshot *snapshot = &record->snapshots[round];
        struct sheet sheet = {.rollcall = &then, .round = (int32_t)round};

        if (!snapshot->round.mark)
            continue;
        open_sheet(&sheet);
        for (size_t i = 0; i < snapshot->reading_count; i++)
            tick_reading(&sheet, snapshot->readings[i], true);
        close_sheet(&sheet, snapshot->round.time_ms);
    }
}

void rollcall_timelines(struct rollcall *rollcall)
{
    const struct record *record = &rollcall->journal->record;
    struct sheet sheet = {.rollcall = rollcall, .round = UNKNOWN};
    bool too_short = journal_now(rollcall->journal) < SHORTEST_TELLING_RUN_MS;
    bool ranks_missed = record->update_count == 0;

    open_sheet(&sheet);
    for (size_t i = 0; i < record->update_count; i++)
        for (size_t j = 0; j < record->updates[i]->track_count; j++)
            tick(&sheet, record->updates[i]->tracks[j].step, record->updates[i]->tracks[j].rank,
                 true);
    for (size_t i = 0; i < sheet.step_count; i++)
        ranks_missed |= memchr(sheet.steps[i].seen, 0, (size_t)sheet.steps[i].step->size) != NULL;
    for (size_t id = 0; id < rollcall->peers->count; id++) {
        const struct peer *peer = &rollcall->peers->all[id];

        /* A daemon without ranks has no reason to speak, and then no rank is missed. The launcher,
         * node 0, has the component for sure. */
        if (peer->state == PEER_LOST || (peer->state == PEER_EXPECTED && ranks_missed && id > 0))
            add_gap(&sheet, (struct gap){.time_ms = peer->latest_ms,
                                         .host = peer->host,
                                         .cause = too_short && peer->state == PEER_EXPECTED
                                                      ? "the job ended before it could report"
                                                      : cause_of_silence(rollcall, peer)});
    }
    close_sheet(&sheet, 0);
}
