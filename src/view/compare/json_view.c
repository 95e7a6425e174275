/* A comparison as JSON. */
#include "view/compare/compare.h"
#include "view/report/shared_fields.h"

static const char *const ruling_names[] = {[RULING_NONE] = NULL,
                                           [RULING_PASSED] = "passed",
                                           [RULING_NOISE] = "noise",
                                           [RULING_UNDECIDED] = "undecided",
                                           [RULING_FAILED] = "failed"};
static const char *const kind_names[] = {
    [PAIR_PEAK] = "peak", [PAIR_TIMER] = "timer", [PAIR_MARK] = "mark"};

static struct field change_field(const struct amount *amounts)
{
    int64_t bytes;

    return change_bytes(amounts, &bytes) ? INT("change_bytes", bytes) : NOTHING("change_bytes");
}

#define AMOUNT_FIELDS(amounts)                                                                     \
    KNOWN("old_bytes", (amounts)[SIDE_OLD].bytes), KNOWN("new_bytes", (amounts)[SIDE_NEW].bytes),  \
        change_field(amounts), REAL("change_percent", change_percent(amounts)),                    \
        BOOL("old_partial", (amounts)[SIDE_OLD].partial),                                          \
        BOOL("new_partial", (amounts)[SIDE_NEW].partial),                                          \
        BOOL("estimated", (amounts)[SIDE_OLD].estimated || (amounts)[SIDE_NEW].estimated)

static void put_mappings(struct emitter *out, const char *name, const struct changes *changes)
{
    const struct change *items = changes->items;

    if (changes->count == 0)
        put_fields(out, NOTHING(name));
    else
        FOR_ARRAY (out, name, i, changes->count)
            put_object(out, NULL,
                       TEXT("kind", mapping_kind_name((enum mapping_kind)items[i].group)),
                       TEXT("name", items[i].name), AMOUNT_FIELDS(items[i].amounts));
}

static void put_site_change(struct emitter *out, const struct site_changes *changes,
                            const struct site_change *change)
{
    open_object(
        out, NULL, AMOUNT_FIELDS(change->amounts), INT("error_bytes", change->error),
        BOOL("joined", change->joined),
        INT("old_bytes_per_rank", per_rank(changes, SIDE_OLD, change->amounts[SIDE_OLD].bytes)),
        INT("new_bytes_per_rank", per_rank(changes, SIDE_NEW, change->amounts[SIDE_NEW].bytes)));
    put_site(out, &changes->lists[change->side], change->row);
    close_object(out);
}

static void put_pair(struct emitter *out, const struct pair *pair)
{
    open_object(out, NULL, TEXT("kind", kind_names[pair->kind]),
                TEXT("mark", pair->mark ? pair->mark->mark : NULL),
                KNOWN("occurrence", pair->mark ? pair->mark->occurrence : UNKNOWN),
                WHEN(pair->other_mark, TEXT("new_mark", pair->other_mark->mark),
                     KNOWN("new_occurrence", pair->other_mark->occurrence)));
    for (enum side side = 0; side < SIDES; side++)
        put_fields(out, OBJECT_IF(pair_has_side(pair, side), side_name(side),
                                  SECONDS("time_s", pair->samples[side].time_ms),
                                  INT("hosts", pair->samples[side].host_count),
                                  INT("ranks", pair->samples[side].rank_count)));
    open_with_fields(out, "figures", NULL);
    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (!figure_is_of_gpus(figure) || pair_has_figure(pair, figure))
            put_object(out, figure_key(figure), AMOUNT_FIELDS(pair->figures[figure]),
                       TEXT("gate", ruling_names[pair->rulings[figure]]));
    close_object(out);
    FOR_ARRAY (out, "ranks", i, pair->ranks.count) {
        const struct change *rank = &pair->ranks.items[i];

        put_object(out, NULL, INT("step", rank->group), TEXT("step_label", rank->step_label),
                   KNOWN("rank", rank->rank), TEXT("old_host", rank->hosts[SIDE_OLD]),
                   TEXT("new_host", rank->hosts[SIDE_NEW]), AMOUNT_FIELDS(rank->amounts));
    }
    put_mappings(out, "rank_mappings", &pair->rank_mappings);
    put_mappings(out, "daemon_mappings", &pair->daemon_mappings);
    if (pair->sites.count > 0)
        FOR_ARRAY (out, "sites", i, pair->sites.count)
            put_site_change(out, &pair->sites, &pair->sites.items[i]);
    close_object(out);
}

void compare_json(FILE *file, const struct compare_view *view)
{
    const struct comparison *comparison = view->comparison;
    struct emitter out = json_emitter(file, 4);

    open_object(&out, NULL, INT("format_version", 1),
                TEXT("gate", ruling_names[comparison->ruling]),
                TEXT("verdict", comparison->verdict.data));
    for (enum side side = 0; side < SIDES; side++) {
        const struct job *job = &comparison->jobs[side];

        put_object(&out, side_name(side), TEXT("path", view->paths[side]),
                   TEXT("command", job->record->run.command),
                   TEXT("launcher", job->record->run.launcher), BOOL("watched", job->watched),
                   OUTCOME_FIELDS(job), BOOL("complete", job_is_complete(job)));
    }
    put_fields(&out, TEXTS("warnings", comparison->warnings.list, comparison->warnings.count));
    FOR_ARRAY (&out, "points", i, comparison->pair_count)
        put_pair(&out, &comparison->pairs[i]);
    close_object(&out);
}
