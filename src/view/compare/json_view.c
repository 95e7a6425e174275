/* A comparison as JSON. */
#include "analysis/compare/labels.h"
#include "base/json_writer.h"
#include "view/compare/compare.h"
#include "view/report/stacks_json.h"

static const char *const ruling_names[] = {[RULING_NONE] = NULL,
                                           [RULING_PASSED] = "passed",
                                           [RULING_NOISE] = "noise",
                                           [RULING_UNDECIDED] = "undecided",
                                           [RULING_FAILED] = "failed"};
static const char *const kind_names[] = {
    [MATCH_PEAK] = "peak", [MATCH_TIMER] = "timer", [MATCH_MARK] = "mark"};

static void put_amounts(struct json_writer *json, const struct amount amounts[SIDES])
{
    int64_t bytes;

    json_put_known(json, "old_bytes", amounts[SIDE_OLD].bytes);
    json_put_known(json, "new_bytes", amounts[SIDE_NEW].bytes);
    if (change_bytes(amounts, &bytes))
        json_put_int(json, "change_bytes", bytes);
    else
        json_put_null(json, "change_bytes");
    json_put_real(json, "change_percent", change_percent(amounts));
    json_put_bool(json, "old_partial", amounts[SIDE_OLD].partial);
    json_put_bool(json, "new_partial", amounts[SIDE_NEW].partial);
    json_put_bool(json, "estimated", amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated);
}

static void put_run(struct json_writer *json, const struct comparison *comparison, enum side side)
{
    const struct record *record = comparison->jobs[side].record;

    json_open_object(json, side_name(side));
    json_put_text(json, "path", comparison->paths[side]);
    json_put_text(json, "command", record->run.command);
    json_put_text(json, "launcher", record->run.launcher);
    json_put_bool(json, "watched", comparison->jobs[side].watched);
    json_put_text(json, "outcome", record_outcome_name(record));
    json_put_text(json, "ending", ending_name(comparison->jobs[side].ending));
    json_put_bool(json, "complete", job_is_complete(&comparison->jobs[side]));
    json_close_object(json);
}

static void put_shape(struct json_writer *json, const struct pair *pair, enum side side)
{
    if (!pair->present[side]) {
        json_put_null(json, side_name(side));
        return;
    }
    json_open_object(json, side_name(side));
    json_put_seconds(json, "time_s", pair->samples[side].time_ms);
    json_put_int(json, "hosts", (int64_t)pair->samples[side].host_count);
    json_put_int(json, "ranks", (int64_t)pair->samples[side].rank_count);
    json_close_object(json);
}

static void put_ranks(struct json_writer *json, const struct pair *pair)
{
    json_open_array(json, "ranks");
    for (size_t i = 0; i < pair->rank_count; i++) {
        const struct rank_change *rank = &pair->ranks[i];

        json_open_object(json, NULL);
        json_put_int(json, "step", rank->step);
        json_put_text(json, "step_label", rank->step_label);
        json_put_known(json, "rank", rank->rank);
        json_put_text(json, "old_host", rank->hosts[SIDE_OLD]);
        json_put_text(json, "new_host", rank->hosts[SIDE_NEW]);
        put_amounts(json, rank->amounts);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_mappings(struct json_writer *json, const char *key,
                         const struct mapping_changes *changes)
{
    if (changes->count == 0) {
        json_put_null(json, key);
        return;
    }
    json_open_array(json, key);
    for (size_t i = 0; i < changes->count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "kind", mapping_kind_name(changes->items[i].kind));
        json_put_text(json, "name", changes->items[i].name);
        put_amounts(json, changes->items[i].amounts);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_sites(struct json_writer *json, const struct site_changes *changes)
{
    if (changes->count == 0)
        return;
    json_open_array(json, "sites");
    for (size_t i = 0; i < changes->count; i++) {
        const struct site_change *change = &changes->items[i];

        json_open_object(json, NULL);
        put_amounts(json, change->amounts);
        json_put_int(json, "error_bytes", change->error);
        json_put_bool(json, "joined", change->joined);
        stacks_json_put_site(json, change->stacks, change->site);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_pair(struct json_writer *json, const struct gate *gate, const struct pair *pair)
{
    json_open_object(json, NULL);
    json_put_text(json, "kind", kind_names[pair->kind]);
    json_put_text(json, "mark", pair->mark);
    json_put_known(json, "occurrence", pair->mark ? pair->occurrence : UNKNOWN);
    if (pair->other_mark) {
        json_put_text(json, "new_mark", pair->other_mark->mark);
        json_put_known(json, "new_occurrence", pair->other_mark->occurrence);
    }
    put_shape(json, pair, SIDE_OLD);
    put_shape(json, pair, SIDE_NEW);
    json_open_object(json, "figures");
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (figure_is_of_gpus(figure) && !pair_has_figure(pair, figure))
            continue;
        json_open_object(json, figure_key(figure));
        put_amounts(json, pair_figure(pair, figure).amounts);
        json_put_text(json, "gate", ruling_names[gate_rule(gate, pair, figure)]);
        json_close_object(json);
    }
    json_close_object(json);
    put_ranks(json, pair);
    put_mappings(json, "rank_mappings", &pair->rank_mappings);
    put_mappings(json, "daemon_mappings", &pair->daemon_mappings);
    put_sites(json, &pair->sites);
    json_close_object(json);
}

void compare_json(FILE *out, const struct compare_view *view)
{
    const struct comparison *comparison = view->comparison;
    struct json_writer json = {.out = out, .indent_depth = 4};

    json_open_object(&json, NULL);
    json_put_int(&json, "format_version", RECORD_FORMAT_VERSION);
    json_put_text(&json, "gate", ruling_names[view->verdict.ruling]);
    json_put_text(&json, "verdict", view->verdict.text);
    put_run(&json, comparison, SIDE_OLD);
    put_run(&json, comparison, SIDE_NEW);
    json_open_array(&json, "warnings");
    for (size_t i = 0; i < comparison->warning_count; i++)
        json_put_text(&json, NULL, comparison->warnings[i]);
    json_close_array(&json);
    json_open_array(&json, "points");
    for (size_t i = 0; i < comparison->pair_count; i++)
        put_pair(&json, view->gate, &comparison->pairs[i]);
    json_close_array(&json);
    json_close_object(&json);
}
