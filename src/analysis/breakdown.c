#include "analysis/breakdown.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/keyed_list.h"
#include "base/text.h"

enum {
    MKSTEMP_LENGTH = 6
};

struct merger {
    struct keyed_list rows[MAPPING_KINDS]; /* by name */
    int64_t total;
};

static void merge(struct merger *merger, const struct mapping *mappings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct mapping *mapping = &mappings[i];

        if (mapping->pss <= 0)
            continue;
        struct mapping *row = keyed_item(&merger->rows[mapping->kind], mapping->name,
                                         strlen(mapping->name), sizeof *row);
        *row = (struct mapping){mapping->kind, mapping->name, sum_known(row->pss, mapping->pss)};
        merger->total = sum_known(merger->total, mapping->pss);
    }
}

/* A node cannot tell six random lower-case letters from a word, and leaves "halo.cyzuiu" as it is.
 * A row "halo.*" shows that this ending varies. Returns that row, or NULL. */
static struct mapping *starred_sibling(const struct keyed_list *rows, const struct mapping *row)
{
    size_t length = strlen(row->name);

    if (length <= MKSTEMP_LENGTH + 1)
        return NULL;
    size_t start = length - MKSTEMP_LENGTH;
    if (!strchr("._-", row->name[start - 1]) ||
        strspn(row->name + start, "abcdefghijklmnopqrstuvwxyz") != MKSTEMP_LENGTH)
        return NULL;
    /* Nodes write neighbouring stars as one. */
    if (row->name[start - 2] == '*')
        return table_get(&rows->index, row->name, start - 1);

    char *starred = xasprintf("%.*s*", (int)start, row->name);
    struct mapping *sibling = table_get(&rows->index, starred, start + 1);
    free(starred);
    return sibling;
}

/* A row that joins another is left with a size of 0. */
static void merge_random_endings(struct keyed_list *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct mapping *row = rows->items[i];
        struct mapping *sibling = starred_sibling(rows, row);

        if (sibling) {
            sibling->pss = sum_known(sibling->pss, row->pss);
            row->pss = 0;
        }
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct mapping *a = left;
    const struct mapping *b = right;
    int order = compare64(b->pss, a->pss);

    if (order == 0)
        order = strcmp(a->name, b->name);
    return order ? order : compare64(a->kind, b->kind);
}

/* Empties the merger. `whole` is what the same processes were read to hold. */
static void finish_part(struct breakdown_part *part, struct merger *merger, int64_t whole)
{
    if (merger->total > 0 && whole > merger->total)
        merge(merger, &(struct mapping){MAPPING_ANONYMOUS, "[not split]", whole - merger->total},
              1);
    for (struct keyed_list *rows = merger->rows; rows < merger->rows + MAPPING_KINDS; rows++) {
        merge_random_endings(rows);
        for (size_t i = 0; i < rows->count; i++) {
            const struct mapping *row = rows->items[i];

            if (row->pss != 0)
                *XAPPEND(part->rows, part->row_count) = *row;
            part->by_kind[row->kind] = sum_known(part->by_kind[row->kind], row->pss);
        }
        keyed_list_release(rows);
    }
    SORT(part->rows, part->row_count, compare_rows);
    part->total = part->row_count ? merger->total : UNKNOWN;
    part->own = part->row_count ? part->by_kind[MAPPING_PROFILER] : UNKNOWN;
}

void breakdown_of(struct breakdown *breakdown, const struct figures *figures)
{
    struct merger ranks = {0};
    struct merger daemons = {0};

    *breakdown = (struct breakdown){
        .ranks = {.count = figures->ranks.compared,
                  .partial = figures->ranks.total.partial,
                  .has_script = figures->ranks.compared < figures->ranks.read},
        .daemons = {.count = figures->daemons.read, .partial = figures->daemons.total.partial},
        .agent_pss = UNKNOWN};
    for (size_t i = 0; i < figures->node_count; i++) {
        const struct reading *reading = figures->nodes[i].reading;

        merge(&ranks, reading->rank_mappings, reading->rank_mapping_count);
        if (figures->nodes[i].counts_daemon)
            merge(&daemons, reading->daemon_mappings, reading->daemon_mapping_count);
        breakdown->agent_pss = sum_available(breakdown->agent_pss, reading->agent_pss);
        breakdown->agent_count += reading->agent_pss >= 0;
    }
    finish_part(&breakdown->ranks, &ranks, figures->ranks.total.bytes);
    finish_part(&breakdown->daemons, &daemons, figures->daemons.total.bytes);
}

int64_t breakdown_mean(const struct breakdown_part *part, int64_t bytes)
{
    return part->count == 0 || part->has_script || bytes < 0 ? UNKNOWN
                                                             : bytes / (int64_t)part->count;
}

void breakdown_release(struct breakdown *breakdown)
{
    free(breakdown->ranks.rows);
    free(breakdown->daemons.rows);
    *breakdown = (struct breakdown){0};
}

bool snapshot_has_mappings(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->reading_count; i++)
        if (snapshot->readings[i]->rank_mapping_count ||
            snapshot->readings[i]->daemon_mapping_count)
            return true;
    return false;
}

bool breakdown_is_at(const struct snapshot *snapshot, enum stacks_moment moment)
{
    return text_equal(snapshot->round.moment, stacks_moment_name(moment));
}

const struct snapshot *breakdown_snapshot(const struct record *record)
{
    const struct snapshot *largest = NULL;
    int64_t most = UNKNOWN;

    for (size_t i = record->snapshot_count; i-- > 0;) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (!snapshot_has_mappings(snapshot))
            continue;
        if (!snapshot->round.mark || breakdown_is_at(snapshot, MOMENT_LIMIT) ||
            breakdown_is_at(snapshot, MOMENT_KILL))
            return snapshot;
        int64_t total = max64(snapshot_count_ranks(snapshot).pss, 0);
        if (total > most) {
            most = total;
            largest = snapshot;
        }
    }
    return largest;
}
