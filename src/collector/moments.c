#include "collector/moments.h"

#include "base/clock.h"
#include "base/timer.h"

enum {
    /* What a message leaves behind in the launcher. */
    MESSAGE_COST = 2900,
    BYTE_COST = 4,
    LEAST_RECORD_WAIT_MS = 1000,
    /* A reading that waited longer for a lost connection does not add up with new ones. */
    OLDEST_READING_MS = 10000,
};

/* A peak is recorded at the end, but the collector may not live to see that. So it is also when it
 * has doubled, and after half the time so far again, in brief: with the larger sites, and with its
 * readings only until they have taken this much on the wire. */
#define INTERIM_READINGS (4 * MIB)
#define INTERIM_BOUNDS ((struct stacks_bounds){1024, 4, 256 * KIB})

/* There are up to 80 of these in a day, and only the larger sites can show growth. */
#define PASSING_BOUNDS ((struct stacks_bounds){256, 0, 192 * KIB})

static int64_t now_of(const struct moments *moments)
{
    return record_output_now(moments->job_stacks->output);
}

static int32_t id_of(const struct moments *moments, const struct peer *peer)
{
    return (int32_t)(peer - moments->peers->all);
}

static void set_level(struct moments *moments, struct peer *peer, int64_t pss)
{
    pss = clamp64(pss, 0, INT64_MAX / MAX_NODES);
    moments->level.pss += pss - peer->level_pss;
    peer->level_pss = pss;
}

static void plan_next(struct moments *moments)
{
    if (moments->open || moments->stage != MOMENTS_FOLLOWING)
        return;
    int64_t due = survey_plan_due(&moments->plan, &moments->level);
    if (due == NEVER)
        event_del(moments->timer);
    else
        timer_start(moments->timer, due - now_of(moments));
}

static void open_survey(struct moments *moments, enum order_kind kind)
{
    int64_t wait_ms = min64(survey_plan_wait_ms(&moments->plan, moments->peers->live),
                            moments->settings->sampling.timeout_ms);

    moments->open = survey_create(++moments->survey_count, now_of(moments));
    moments->level.near_kill = false;
    moments->unanswered = moments->peers->live;
    for (size_t id = 0; id < moments->peers->count; id++)
        moments->peers->all[id].owes_survey = moments->peers->all[id].state == PEER_LIVE;
    timer_start(moments->timer, moments->unanswered ? wait_ms : 0);
    moments->broadcast(
        moments->context,
        &(struct order){.kind = kind, .round = moments->survey_count, .kill_after_ms = wait_ms});
}

static void let_go(struct moments *moments, struct survey *survey)
{
    if (survey != moments->highest && survey != moments->latest[0] && survey != moments->latest[1])
        survey_destroy(survey);
}

static void record_whole(struct moments *moments, struct survey *survey, enum stacks_moment moment)
{
    if (moment != MOMENT_PEAK || survey->round == UNKNOWN)
        survey_record_readings(survey, moment, moments->job_stacks->output);
    survey_record_stacks(survey, moment, STACKS_BOUNDS_WIDEST, moments->job_stacks);
}

static void record_interim_peak(struct moments *moments)
{
    struct survey *peak = moments->highest;

    event_del(moments->peak_timer);
    if (!peak || peak->pss == moments->recorded_pss || moments->stage == MOMENTS_OVER)
        return;
    moments->recorded_pss = peak->pss;
    if (peak->round == UNKNOWN &&
        moments->interim_bytes + peak->reading_bytes <= INTERIM_READINGS) {
        moments->interim_bytes += peak->reading_bytes;
        survey_record_readings(peak, MOMENT_PEAK, moments->job_stacks->output);
    }
    survey_record_stacks(peak, MOMENT_PEAK, INTERIM_BOUNDS, moments->job_stacks);
}

/* A rank can die between the reading of its PSS and that of its sites. */
static bool lacks_sites_of(const struct survey *survey, const struct survey *other)
{
    return other && other->has_stacks && (size_t)survey->stacks.rank_count < survey->ranks &&
           stacks_resident(&survey->stacks) < stacks_resident(&other->stacks);
}

static void take_highest(struct moments *moments, struct survey *survey)
{
    struct survey *former = moments->highest;

    moments->highest = survey;
    moments->level.highest_read = survey->pss;
    let_go(moments, former);
    if (survey->pss / 2 > moments->recorded_pss)
        record_interim_peak(moments);
    else if (!evtimer_pending(moments->peak_timer, NULL))
        timer_start(moments->peak_timer, max64(survey->time_ms / 2, LEAST_RECORD_WAIT_MS));
}

static size_t silent_nodes(const struct moments *moments, const struct survey *survey)
{
    size_t count = 0;

    for (size_t id = 0; id < moments->peers->count; id++)
        count += peer_is_missed(&moments->peers->all[id]) && !survey_has_node(survey, (int32_t)id);
    return count;
}

static void keep(struct moments *moments, struct survey *survey)
{
    struct survey *oldest = moments->latest[1];

    moments->latest[1] = moments->latest[0];
    moments->latest[0] = survey;
    let_go(moments, oldest);
    if (survey->pss > moments->level.highest_read && moments->settings->time_count == 0 &&
        !lacks_sites_of(survey, moments->highest))
        take_highest(moments, survey);
    /* The programs may be gone by the time that these are recorded. */
    if (survey->has_stacks && moments->job_stacks->names)
        names_request(moments->job_stacks->names, &survey->stacks);
}

static void close_survey(struct moments *moments)
{
    struct survey *survey = moments->open;
    bool at_limit = moments->stage == MOMENTS_AT_LIMIT;
    size_t silent = silent_nodes(moments, survey);

    moments->open = NULL;
    event_del(moments->timer);
    if (at_limit) {
        moments->stage = MOMENTS_OVER;
        moments->limit_was_read(moments->context);
    }
    survey_close(survey, silent);
    survey_plan_pay(&moments->plan, now_of(moments), moments->took_us, moments->costly_bytes,
                    moments->peers->live);
    moments->took_us = moments->costly_bytes = 0;
    if (at_limit && survey->ranks > 0)
        record_whole(moments, survey, MOMENT_LIMIT);
    else if (survey_plan_takes_passing(&moments->plan, survey->time_ms))
        survey_record_stacks(survey, MOMENT_PASSING, PASSING_BOUNDS, moments->job_stacks);
    keep(moments, survey);
    /* What a silent node last said must not ask for one survey after another. */
    for (size_t id = 0; id < moments->peers->count; id++)
        if (moments->peers->all[id].owes_survey)
            set_level(moments, &moments->peers->all[id], 0);
    plan_next(moments);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct moments *moments = context;

    (void)fd, (void)what;
    if (moments->open)
        close_survey(moments);
    else
        open_survey(moments, ORDER_SURVEY);
}

static void on_peak_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    record_interim_peak(context);
}

void moments_start(struct moments *moments, struct event_base *base)
{
    const struct sampling *sampling = &moments->settings->sampling;

    moments->plan = (struct survey_plan){.cpu_budget_ppm = sampling->cpu_budget_ppm,
                                         .shows_growth = sampling->stacks};
    moments->timer = timer_new(base, on_timer, moments);
    moments->peak_timer = timer_new(base, on_peak_timer, moments);
    if (sampling->mappings && moments->settings->time_count == 0)
        moments->stage = MOMENTS_FOLLOWING;
}

void moments_release(struct moments *moments)
{
    struct survey *kept[] = {moments->open, moments->latest[0], moments->latest[1]};

    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (kept[i] != moments->highest)
            survey_destroy(kept[i]);
    survey_destroy(moments->highest);
    timer_free(moments->timer);
    timer_free(moments->peak_timer);
}

void moments_take_high(struct moments *moments, struct peer *peer, const struct new_high *high)
{
    peer->level_outside_pss = max64(high->outside_pss, 0);
    set_level(moments, peer, high->pss);
    peer->level_ms = now_of(moments);
    moments->level.resting = high->resting;
    moments->level.near_kill |= high->near_kill;
    plan_next(moments);
}

void moments_take_update(struct moments *moments, struct peer *peer, const struct update *update)
{
    for (size_t i = 0; i < update->track_count; i++) {
        const struct track *track = &update->tracks[i];
        const struct point *last =
            track->point_count ? &track->points[track->point_count - 1] : NULL;

        if (track->kind != TRACK_NODE || !last || last->time_ms <= peer->level_ms)
            continue;
        set_level(moments, peer, update->final ? 0 : sum_known(last->pss, peer->level_outside_pss));
        /* No node will say when a peak that is not its own has come to rest. */
        moments->level.resting = true;
        plan_next(moments);
    }
}

static void count_answer(struct moments *moments, struct peer *peer)
{
    moments->unanswered -= peer->owes_survey;
    peer->owes_survey = false;
    if (moments->unanswered == 0)
        close_survey(moments);
}

/* A node that is about to end at a new high cannot wait for an order, and reads by itself. */
static bool joins_survey(struct moments *moments, struct peer *peer, const struct entry *entry)
{
    bool is_stacks = entry->kind == ENTRY_STACKS;
    int32_t number = is_stacks ? entry->stacks.occurrence : entry->reading.occurrence;

    if (number == UNKNOWN &&
        now_of(moments) - (entry->sent_ms + peer->offset_ms) > OLDEST_READING_MS)
        return false;
    if (number == UNKNOWN && moments->stage == MOMENTS_FOLLOWING && !moments->open) {
        set_level(moments, peer,
                  is_stacks ? stacks_resident(&entry->stacks) : reading_ranks_pss(&entry->reading));
        /* The others' levels are a little old, and they may be about to end as high. */
        if (moments->level.pss > moments->level.highest_read - moments->level.highest_read / 20 &&
            (is_stacks || !moments->settings->sampling.stacks)) {
            int64_t time_ms = is_stacks ? entry->stacks.time_ms : entry->reading.time_ms;

            open_survey(moments, ORDER_SURVEY);
            moments->open->time_ms = min64(time_ms, moments->open->time_ms);
        }
    }
    return moments->open && (number == UNKNOWN || number == moments->open->number) &&
           !survey_has_node(moments->open, id_of(moments, peer));
}

void moments_take_answer(struct moments *moments, struct peer *peer, const struct entry *entry,
                         size_t length)
{
    if (moments->messages_cost && id_of(moments, peer) != 0)
        moments->costly_bytes += MESSAGE_COST + BYTE_COST * (int64_t)length;
    if (entry->kind == ENTRY_READING)
        moments->took_us = max64(moments->took_us, entry->reading.took_us);
    if (!joins_survey(moments, peer, entry))
        return;
    if (entry->kind == ENTRY_STACKS) {
        stacks_merge_add(&moments->open->merge, &entry->stacks);
        return;
    }
    survey_add(moments->open, entry);
    set_level(moments, peer, reading_ranks_pss(&entry->reading));
    peer->level_ms = entry->reading.time_ms;
    count_answer(moments, peer);
}

void moments_node_left(struct moments *moments, struct peer *peer)
{
    set_level(moments, peer, 0);
    if (moments->open)
        count_answer(moments, peer);
}

void moments_take_kill(struct moments *moments, const struct incident *incident)
{
    struct survey *chosen = NULL;
    int64_t most = 0;

    if (moments->has_kill)
        return;
    moments->has_kill = true;
    /* The kernel may already have been taking the victim's pages back at the very last. */
    for (size_t i = 0; i < COUNT_OF(moments->latest) && moments->latest[i]; i++) {
        int64_t pss = survey_rank_pss(moments->latest[i], incident);

        if (pss > most + most / 100 && moments->latest[i]->time_ms <= incident->time_ms &&
            (i > 0 || !lacks_sites_of(moments->latest[0], moments->latest[1]))) {
            most = pss;
            chosen = moments->latest[i];
        }
    }
    if (chosen)
        record_whole(moments, chosen, MOMENT_KILL);
    record_interim_peak(moments);
}

void moments_read_limit(struct moments *moments)
{
    if (moments->stage == MOMENTS_AT_LIMIT || moments->stage == MOMENTS_OVER)
        return;
    survey_destroy(moments->open);
    moments->stage = MOMENTS_AT_LIMIT;
    open_survey(moments, ORDER_FREEZE);
}

void moments_finish(struct moments *moments)
{
    if (moments->stage == MOMENTS_FOLLOWING)
        moments->stage = MOMENTS_OVER;
    if (moments->open)
        close_survey(moments);
    if (moments->highest)
        record_whole(moments, moments->highest, MOMENT_PEAK);
}
