#include "collector/job_detail.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"
#include "record/wire.h"

enum {
    /* Bytes that stay in the launcher's memory, for each message and for each byte of it. */
    MESSAGE_COST = 2900,
    BYTE_COST = 4,
    NEAR_PEAK_DIVISOR = 40,
    LEAST_RECORD_WAIT_MS = 1000,
    /* A reading that waited longer for a lost connection does not add up with new ones. */
    OLDEST_READING_MS = 10000,
};

/* The peak is recorded in full at the end, but the collector may be killed before then. So a brief
 * form is recorded on the way: at once when the peak has doubled, or else after half of the job's
 * age. It has only the larger sites, and has readings until these have taken INTERIM_READINGS. */
#define INTERIM_READINGS (4 * MIB)
#define INTERIM_BOUNDS ((struct stacks_bounds){1024, 4, 256 * KIB})

/* There are up to 80 of these in a day, and only the larger sites can show growth. */
#define PASSING_BOUNDS ((struct stacks_bounds){2048, 0, 192 * KIB})

/* All nodes, read in detail at one moment. It is recorded only if it turns out to matter. */
struct job_reading {
    size_t places; /* in struct job_detail that point to it */
    int32_t number;
    int64_t time_ms;
    int64_t pss;               /* of the ranks */
    size_t ranks;              /* that were alive */
    struct buffer readings;    /* the nodes', as on the wire, which is compact */
    struct stacks_merge merge; /* until it is closed */
    struct arena arena;
    struct stacks stacks;
    bool has_stacks;
    int64_t past_ms; /* if not 0, the time of its sites, which is before that of its readings */
    int32_t round;   /* in the record, or UNKNOWN */
};

/* Put a reading, or NULL, in a place. The former one is freed if that was its last. */
static void put(struct job_reading **place, struct job_reading *all)
{
    struct job_reading *former = *place;

    *place = all;
    if (all)
        all->places++;
    if (!former || --former->places > 0)
        return;
    buffer_release(&former->readings);
    stacks_merge_release(&former->merge);
    arena_release(&former->arena);
    free(former);
}

static int64_t reading_ranks_pss(const struct reading *reading)
{
    int64_t total = 0;

    for (size_t i = 0; i < reading->rank_count; i++)
        total = sum_known(total, memory_held(usage_memory(&reading->ranks[i])));
    return total;
}

static void add_node(struct job_reading *all, const struct entry *reading)
{
    const struct reading *answer = &reading->reading;
    SCOPED(buffer) message = {0};

    wire_encode(reading, &message);
    wire_add_frame(&all->readings, message.data, message.length);
    all->pss = sum_known(all->pss, reading_ranks_pss(answer));
    for (size_t i = 0; i < answer->rank_count; i++)
        all->ranks +=
            answer->ranks[i].state == PROCESS_READ || answer->ranks[i].state == PROCESS_UNREADABLE;
}

static bool next_node(struct wire_frames *nodes, struct arena *arena, struct entry *entry)
{
    arena_clear(arena);
    return wire_next_frame(nodes) &&
           wire_decode(nodes->message, nodes->length, arena, entry, NULL) == 0;
}

static int64_t victim_pss(const struct job_reading *all, const struct incident *incident)
{
    struct wire_frames nodes = {.rest = all->readings.data, .left = all->readings.length};
    SCOPED(arena) arena = {0};

    for (struct entry entry; next_node(&nodes, &arena, &entry);)
        for (size_t i = 0; i < entry.reading.rank_count; i++)
            if (entry.reading.node == incident->node &&
                entry.reading.ranks[i].rank == incident->rank &&
                text_equal(entry.reading.ranks[i].step, incident->step))
                return usage_memory(&entry.reading.ranks[i]).pss;
    return UNKNOWN;
}

static void record_readings(struct job_reading *all, enum stacks_moment moment,
                            struct record_output *output)
{
    struct entry entry = {ENTRY_ROUND,
                          .round = {(int32_t)output->record.snapshot_count, all->time_ms,
                                    MARK_NEAR_PEAK, all->number, stacks_moment_name(moment)}};
    struct wire_frames nodes = {.rest = all->readings.data, .left = all->readings.length};
    SCOPED(arena) arrays = {.string_home = &output->record.arena};

    if (!record_output_add(output, &entry))
        return;
    all->round = entry.round.index;
    while (next_node(&nodes, &arrays, &entry)) {
        entry.reading.round = all->round;
        entry.reading.mark = NULL;
        entry.reading.occurrence = UNKNOWN;
        record_output_add(output, &entry);
    }
    record_output_flush(output);
}

static void record_stacks(const struct job_reading *all, enum stacks_moment moment,
                          struct stacks_bounds bounds, struct job_stacks *job_stacks)
{
    struct stacks stacks = all->stacks;

    stacks.moment = moment;
    stacks.round = moment == MOMENT_PASSING ? (int32_t)UNKNOWN : all->round;
    if (all->has_stacks)
        job_stacks_record(job_stacks, &stacks, bounds);
}

static int64_t now_of(const struct job_detail *detail)
{
    return record_output_now(detail->job_stacks->output);
}

static void set_level(struct job_detail *detail, struct peer *peer, int64_t pss)
{
    pss = clamp64(pss, 0, INT64_MAX / MAX_NODES);
    detail->level.pss += pss - peer->level_pss;
    peer->level_pss = pss;
}

static void plan_next(struct job_detail *detail)
{
    if (detail->open || detail->stage != DETAIL_FOLLOWING)
        return;
    int64_t due = detail_plan_due(&detail->plan, &detail->level);
    if (due == NEVER)
        event_del(detail->timer);
    else
        timer_start(detail->timer, due - now_of(detail));
}

static void finish_reading(void *context, const struct gather *gather);

/* `past_ms` is 0 for the present. */
static void start_reading(struct job_detail *detail, enum order_kind kind, int64_t past_ms)
{
    size_t live = detail->peers->live;
    int64_t wait_ms =
        min64(detail_plan_wait_ms(&detail->plan, live), detail->settings->sampling.timeout_ms);
    struct order order = {.kind = kind, .round = ++detail->reading_count, .kill_after_ms = wait_ms};

    detail->open = xcalloc(1, sizeof *detail->open);
    *detail->open = (struct job_reading){
        .places = 1, .number = order.round, .time_ms = now_of(detail), .round = UNKNOWN};
    if (past_ms) {
        order.past_ms = detail->past_ms;
        order.ago_ms = now_of(detail) - past_ms;
        detail->level.past_percent = 0;
    } else {
        detail->level.near_kill = false;
    }
    event_del(detail->timer);
    detail->gather = gather_open(
        detail->peers, (struct gather){.order = order, GATHER_PRESENT, finish_reading, detail},
        live ? wait_ms : 0);
    peers_send(detail->peers, &order);
}

static void record_whole(struct job_detail *detail, struct job_reading *all,
                         enum stacks_moment moment)
{
    record_readings(all, moment, detail->job_stacks->output);
    record_stacks(all, moment, STACKS_BOUNDS_WIDEST, detail->job_stacks);
}

static int64_t sites_of(const struct job_reading *all)
{
    return all ? stacks_resident(&all->stacks) : 0;
}

static void record_peak(struct job_detail *detail, bool is_final)
{
    struct job_reading *peak = detail->highest;

    if (peak && peak->round == UNKNOWN &&
        (is_final || detail->interim_bytes + peak->readings.length <= INTERIM_READINGS)) {
        detail->interim_bytes += peak->readings.length;
        record_readings(peak, MOMENT_PEAK, detail->job_stacks->output);
    }
    if (detail->most_sites)
        record_stacks(detail->most_sites, MOMENT_PEAK,
                      is_final ? STACKS_BOUNDS_WIDEST : INTERIM_BOUNDS, detail->job_stacks);
}

static void record_interim_peak(struct job_detail *detail)
{
    event_del(detail->peak_timer);
    if (detail->stage == DETAIL_OVER)
        return;
    detail->recorded_pss = max64(detail->level.highest_read, sites_of(detail->most_sites));
    record_peak(detail, false);
}

/* An allocator may keep all that was freed, and then the job stays at its peak for long after the
 * cause has gone. So of the readings near the highest, the one with most in use is taken. */
static bool shows_peak_better(struct job_detail *detail, const struct job_reading *all)
{
    const struct job_reading *best = detail->most_sites;

    detail->highest_sites = max64(detail->highest_sites, sites_of(all));
    int64_t near = detail->highest_sites - detail->highest_sites / NEAR_PEAK_DIVISOR;
    return sites_of(all) >= near && (!best || sites_of(best) < near ||
                                     sites_of(all) - stacks_kept(&all->stacks) >=
                                         sites_of(best) - stacks_kept(&best->stacks));
}

static void keep(struct job_detail *detail, struct job_reading *all)
{
    bool follows = detail->settings->time_count == 0;

    /* The programs may be gone by the time that these are recorded. */
    if (all->has_stacks)
        names_request(&detail->job_stacks->names, &all->stacks);
    if (!all->past_ms) {
        put(&detail->latest[1], detail->latest[0]);
        put(&detail->latest[0], all);
    }
    if (follows && all->pss > detail->level.highest_read) {
        put(&detail->highest, all);
        detail->level.highest_read = all->pss;
    }
    if (follows && all->has_stacks && shows_peak_better(detail, all))
        put(&detail->most_sites, all);
    if (all == detail->highest || all == detail->most_sites) {
        if (max64(all->pss, sites_of(all)) / 2 > detail->recorded_pss)
            record_interim_peak(detail);
        else if (!evtimer_pending(detail->peak_timer, NULL))
            timer_start(detail->peak_timer, max64(all->time_ms / 2, LEAST_RECORD_WAIT_MS));
    }
}

static void finish_reading(void *context, const struct gather *gather)
{
    struct job_detail *detail = context;
    struct peers *peers = detail->peers;
    struct job_reading *all = detail->open;
    bool at_limit = detail->stage == DETAIL_AT_LIMIT;
    size_t silent = 0;

    for (size_t id = 0; id < peers->count; id++) {
        struct peer *peer = &peers->all[id];

        if (gather_has_answer(gather, id))
            continue;
        silent += peer_is_missed(peer);
        /* Or the last total of a node that does not answer would start one reading after another.
         */
        if (peer->join_number <= gather->joins)
            set_level(detail, peer, 0);
    }
    detail->open = NULL;
    if (at_limit) {
        detail->stage = DETAIL_OVER;
        detail->limit_was_read(detail->context);
    }
    all->has_stacks = detail->settings->sampling.stacks &&
                      job_stacks_sum(&all->merge, all->ranks, silent, &all->arena, &all->stacks);
    all->stacks.time_ms = all->past_ms ? all->past_ms : all->time_ms;
    detail_plan_pay(&detail->plan, now_of(detail), detail->took_us, detail->cpu_us,
                    detail->costly_bytes, peers->live);
    detail->took_us = detail->cpu_us = detail->costly_bytes = 0;
    if (at_limit && all->ranks > 0)
        record_whole(detail, all, MOMENT_LIMIT);
    else if (!all->past_ms && all->stacks.rank_count > 0 &&
             detail_plan_takes_passing(&detail->plan, all->time_ms))
        record_stacks(all, MOMENT_PASSING, PASSING_BOUNDS, detail->job_stacks);
    keep(detail, all);
    put(&all, NULL);
    plan_next(detail);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct job_detail *detail = context;
    bool looks_back = detail_plan_looks_back(&detail->plan, &detail->level);

    (void)fd, (void)what;
    start_reading(detail, ORDER_DETAIL, looks_back ? detail->past_ms + detail->past_offset_ms : 0);
}

static void on_peak_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    record_interim_peak(context);
}

void job_detail_start(struct job_detail *detail)
{
    const struct sampling *sampling = &detail->settings->sampling;

    detail->plan = (struct detail_plan){.cpu_budget_ppm = sampling->cpu_budget_ppm,
                                        .shows_growth = sampling->stacks};
    detail->timer = timer_new(detail->peers->base, on_timer, detail);
    detail->peak_timer = timer_new(detail->peers->base, on_peak_timer, detail);
    if (sampling->mappings && detail->settings->time_count == 0)
        detail->stage = DETAIL_FOLLOWING;
}

void job_detail_release(struct job_detail *detail)
{
    put(&detail->open, NULL);
    put(&detail->latest[0], NULL);
    put(&detail->latest[1], NULL);
    put(&detail->highest, NULL);
    put(&detail->most_sites, NULL);
    timer_free(detail->timer);
    timer_free(detail->peak_timer);
}

void job_detail_take_high(struct job_detail *detail, struct peer *peer, const struct new_high *high)
{
    peer->level_outside_pss = max64(high->outside_pss, 0);
    set_level(detail, peer, high->pss);
    peer->level_ms = now_of(detail);
    detail->level.resting = high->resting;
    detail->level.near_kill |= high->near_kill;
    /* A node's later peak is higher than its last, though it may be a smaller step. */
    if (high->past_percent > (high->node == detail->past_node ? 0 : detail->level.past_percent)) {
        detail->level.past_percent = max64(detail->level.past_percent, high->past_percent);
        detail->past_node = high->node;
        detail->past_ms = clamp64(high->past_ms, 0, INT64_MAX / 4);
        detail->past_offset_ms = peer->offset_ms;
    }
    plan_next(detail);
}

void job_detail_take_update(struct job_detail *detail, struct peer *peer,
                            const struct update *update)
{
    for (size_t i = 0; i < update->track_count; i++) {
        const struct track *track = &update->tracks[i];
        const struct point *last =
            track->point_count ? &track->points[track->point_count - 1] : NULL;

        if (track->kind != TRACK_NODE || !last || last->time_ms <= peer->level_ms)
            continue;
        set_level(detail, peer, update->final ? 0 : sum_known(last->pss, peer->level_outside_pss));
        /* Nodes report only their own peaks, so none would say when the job's has been reached. */
        detail->level.resting = true;
        plan_next(detail);
    }
}

/* Whether an answer belongs in the open reading. A node whose ranks are about to exit at a new high
 * cannot wait for an order, and sends one unasked, with no number. That may start a reading. */
static bool joins_reading(struct job_detail *detail, struct peer *peer, const struct entry *entry)
{
    bool is_stacks = entry->kind == ENTRY_STACKS;
    int32_t number = is_stacks ? entry->stacks.occurrence : entry->reading.occurrence;
    int32_t node = is_stacks ? entry->stacks.node : entry->reading.node;

    if (number == UNKNOWN &&
        now_of(detail) - (entry->sent_ms + peer->offset_ms) > OLDEST_READING_MS)
        return false;
    if (number == UNKNOWN && detail->stage == DETAIL_FOLLOWING && !detail->open) {
        int64_t time_ms = is_stacks ? entry->stacks.time_ms : entry->reading.time_ms;
        bool is_past = is_stacks && entry->stacks.moment == MOMENT_PEAK;

        set_level(detail, peer,
                  is_stacks ? stacks_resident(&entry->stacks) : reading_ranks_pss(&entry->reading));
        /* Allow 5%: the other nodes' totals are a little old, and may have risen too. */
        if (is_past ||
            (detail->level.pss > detail->level.highest_read - detail->level.highest_read / 20 &&
             (is_stacks || !detail->settings->sampling.stacks))) {
            start_reading(detail, ORDER_DETAIL, is_past ? time_ms : 0);
            detail->open->time_ms = min64(time_ms, detail->open->time_ms);
        }
    }
    return detail->open && (number == UNKNOWN || number == detail->open->number) &&
           !gather_has_answer(detail->gather, (size_t)node);
}

void job_detail_take_answer(struct job_detail *detail, struct peer *peer, const struct entry *entry,
                            size_t length)
{
    if (detail->messages_cost && peer != detail->peers->all)
        detail->costly_bytes += MESSAGE_COST + BYTE_COST * (int64_t)length;
    if (entry->kind == ENTRY_READING) {
        detail->took_us = max64(detail->took_us, entry->reading.took_us);
        detail->cpu_us = max64(detail->cpu_us, entry->reading.cpu_us);
    }
    if (!joins_reading(detail, peer, entry))
        return;
    if (entry->kind == ENTRY_STACKS) {
        if (entry->stacks.moment == MOMENT_PEAK)
            detail->open->past_ms = entry->stacks.time_ms;
        stacks_merge_add(&detail->open->merge, &entry->stacks);
        return;
    }
    add_node(detail->open, entry);
    set_level(detail, peer, reading_ranks_pss(&entry->reading));
    peer->level_ms = entry->reading.time_ms;
    gather_answer(detail->gather, (size_t)entry->reading.node);
}

void job_detail_node_left(struct job_detail *detail, struct peer *peer)
{
    set_level(detail, peer, 0);
}

void job_detail_take_kill(struct job_detail *detail, const struct incident *incident)
{
    struct job_reading *chosen = NULL;
    int64_t most = 0;

    if (detail->has_kill)
        return;
    detail->has_kill = true;
    /* At the very last, the kernel may have been taking the victim's pages back, or it may have
     * died between the reading of its PSS and that of its sites. */
    for (size_t i = 0; i < COUNT_OF(detail->latest) && detail->latest[i]; i++) {
        int64_t pss = victim_pss(detail->latest[i], incident);

        if (pss > most + most / 100 && detail->latest[i]->time_ms <= incident->time_ms &&
            (i > 0 || (size_t)detail->latest[0]->stacks.rank_count >= detail->latest[0]->ranks ||
             sites_of(detail->latest[0]) >= sites_of(detail->latest[1]))) {
            most = pss;
            chosen = detail->latest[i];
        }
    }
    if (chosen)
        record_whole(detail, chosen, MOMENT_KILL);
    if (evtimer_pending(detail->peak_timer, NULL))
        record_interim_peak(detail);
}

void job_detail_read_limit(struct job_detail *detail)
{
    if (detail->stage == DETAIL_AT_LIMIT || detail->stage == DETAIL_OVER)
        return;
    if (detail->open)
        gather_cancel(detail->gather);
    put(&detail->open, NULL);
    detail->stage = DETAIL_AT_LIMIT;
    start_reading(detail, ORDER_FREEZE, 0);
}

void job_detail_finish(struct job_detail *detail)
{
    if (detail->stage == DETAIL_FOLLOWING)
        detail->stage = DETAIL_OVER;
    if (detail->open)
        gather_finish(detail->gather);
    record_peak(detail, true);
}
