#include "view/compare/site_table.h"

#include <stdlib.h>

#include "analysis/compare/labels.h"
#include "base/alloc.h"
#include "record/stacks_merge.h"
#include "view/stacks/labels.h"

enum {
    GROWN_SHOWN = 8,
    SHRUNK_SHOWN = 3,
    MOST_SHOWN = 500,
    BRIEF_SITE = 46
};

/* The notable changes from one end of the list. Returns the new count of `chosen`. */
static size_t choose(const struct site_changes *changes, bool grown, size_t most, size_t *chosen,
                     size_t count)
{
    for (size_t i = 0, end = count + most; i < changes->count && count < end; i++) {
        size_t index = grown ? i : changes->count - 1 - i;

        if ((site_change_bytes(&changes->items[index]) > 0) == grown &&
            site_change_is_notable(&changes->items[index]))
            chosen[count++] = index;
    }
    return count;
}

static void add_sizes(struct grid *table, const struct amount amounts[SIDES])
{
    for (enum side side = 0; side < SIDES; side++)
        grid_keyed(table, amounts[side].bytes, format_amount(&amounts[side]).text);
    grid_text(table, format_change(amounts).text)->key =
        (double)(amounts[SIDE_NEW].bytes - amounts[SIDE_OLD].bytes);
}

static void add_caveats(struct document *document, const struct pair *pair, bool any_grew)
{
    const struct stacks *const *stacks = pair->sites.stacks;

    document_gap(document);
    if (!any_grew)
        document_note(document, "No site grew by 256 KiB and by more than sampling explains.");
    if (pair->kind == MATCH_PEAK)
        document_note(document, "The sites were read at %s and at %s.",
                      format_duration(stacks[SIDE_OLD]->time_ms).text,
                      format_duration(stacks[SIDE_NEW]->time_ms).text);
    for (enum side side = 0; side < SIDES; side++)
        if (stacks[side]->problem)
            document_notice(document, TONE_WARNING, "Warning", "The %s sites are incomplete: %s",
                            side_name(side), stacks[side]->problem);
}

bool compare_add_sites(struct document *document, const struct pair *pair, bool everything)
{
    const struct site_changes *changes = &pair->sites;
    size_t chosen[2 * MOST_SHOWN];
    struct amount rest[SIDES] = {0};
    bool has_estimate = false;

    if (changes->count == 0)
        return false;
    size_t grown = choose(changes, true, everything ? MOST_SHOWN : GROWN_SHOWN, chosen, 0);
    size_t count = choose(changes, false, everything ? MOST_SHOWN : SHRUNK_SHOWN, chosen, grown);
    struct shown_site *shown = xcalloc(count, sizeof *shown);

    for (size_t i = 0; i < count; i++) {
        const struct site_change *change = &changes->items[chosen[i]];

        shown[i] = site_to_show(change->stacks, change->site);
        shown[i].without_lines = change->joined;
    }
    for (enum side side = 0; side < SIDES; side++)
        rest[side].bytes = stacks_resident(changes->stacks[side]);
    document_gap(document);
    struct grid *table =
        document_table(document, (const char *const[]){">Old", ">New", ">Change", "Site", NULL});

    for (size_t i = 0; i < count; i++) {
        const struct amount *amounts = changes->items[chosen[i]].amounts;

        add_sizes(table, amounts);
        has_estimate |= amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated;
        grid_site(table, shown, count, i, BRIEF_SITE);
        for (enum side side = 0; side < SIDES; side++)
            rest[side].bytes = max64(rest[side].bytes - amounts[side].bytes, 0);
    }
    if (count < changes->count) {
        add_sizes(table, rest);
        grid_printf(table, "(%zu %ssite%s)", changes->count - count, count ? "other " : "",
                    plural(changes->count - count));
    }
    add_caveats(document, pair, grown > 0);
    free(shown);
    return has_estimate;
}
