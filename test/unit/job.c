/* A job that takes its entries one at a time, and the labels of its steps. */
#include "unit.h"

#include <stdlib.h>

#include "analysis/omissions.h"
#include "analysis/request.h"
#include "base/alloc.h"
#include "base/buffer.h"

enum {
    NODES = 5,
    RANKS = 3, /* on each node, of each step */
    POINTS = 3
};

static void add(struct record *record, struct entry entry)
{
    struct error error;

    assert_int_equal(record_add(record, &entry, &error), 0);
}

static void start(struct record *record)
{
    *record = (struct record){0};
    add(record,
        (struct entry){ENTRY_RUN, .run = {.format_version = 1,
                                          .first_timer_ms = UNKNOWN,
                                          .sampling = {.watch = true, .interval_ms = 100}}});
}

static void note_amount(struct buffer *text, struct amount amount)
{
    buffer_printf(text, " %lld/%d%d", (long long)amount.bytes, amount.partial, amount.estimated);
}

static void note_curve(struct buffer *text, const struct curve *curve, const struct moment *peak)
{
    buffer_printf(text, "\n%lld %lld %lld:", (long long)curve->known_ms, (long long)curve->ended_ms,
                  (long long)peak->time_ms);
    note_amount(text, amount_at(peak));
    for (size_t i = 0; i < curve->count; i++) {
        buffer_printf(text, " @%lld", (long long)curve->moments[i].time_ms);
        note_amount(text, amount_at(&curve->moments[i]));
    }
}

static void note_ranks(struct buffer *text, const char *name, const struct rank_totals *ranks)
{
    buffer_printf(text, "\n%s %zu %zu %g", name, ranks->count, ranks->read, ranks->imbalance);
    note_amount(text, ranks->total);
    note_amount(text, ranks->mean);
    note_amount(text, ranks->max);
}

/* Releases the figures. */
static void note_figures(struct buffer *text, struct figures *figures)
{
    struct advice advice = advice_for(figures);
    size_t count;
    struct omission *omissions = omissions_of(figures, &count);

    note_ranks(text, advice.flag.text, &figures->ranks);
    note_amount(text, figures->daemons.total);
    buffer_printf(text, " %d %d", figures->complete, advice.basis);
    for (size_t i = 0; i < figures->host_count; i++)
        note_ranks(text, figures->hosts[i].name, &figures->hosts[i].ranks);
    for (size_t i = 0; i < figures->step_count; i++)
        note_ranks(text, figures->steps[i]->label, &figures->steps[i]->ranks);
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, " %d:%d", omissions[i].kind, omissions[i].rank);
    free(omissions);
    figures_release(figures);
}

static struct buffer describe(const struct job *job)
{
    struct buffer text = {0};

    buffer_printf(&text, "%d %zu %zu", job_is_complete(job), job->growing_count,
                  job->incident_count);
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        note_curve(&text, &job->series[name].curve, &job->series[name].peak);
        for (size_t i = 0; i < job->host_count; i++) {
            struct curve curve = job_host_curve(&job->hosts[i], name);

            note_curve(&text, &curve, &job->hosts[i].series[name].peak);
            curve_release(&curve);
        }
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        struct curve curve = history_curve(job->ranks[i]);

        note_curve(&text, &curve, &job->ranks[i]->peak);
        buffer_printf(&text, " %g", job->ranks[i]->growth);
        curve_release(&curve);
    }
    struct figures figures = figures_at(job, NULL);
    note_figures(&text, &figures);
    for (size_t i = 0; i < job->record->snapshot_count; i++) {
        figures = figures_at(job, &job->record->snapshots[i]);
        note_figures(&text, &figures);
    }
    return text;
}

static void assert_as_if_built_at_once(const struct job *live)
{
    struct job whole;

    struct buffer actual = describe(live);

    for (size_t i = 0; i < live->node_count; i++)
        live->nodes[i]->changed = true;
    job_build(&whole, live->record);
    struct buffer expected = describe(&whole);

    assert_string_equal(buffer_text(&actual), buffer_text(&expected));
    buffer_release(&expected);
    buffer_release(&actual);
    job_release(&whole);
}

struct source {
    struct record *record;
    unsigned seed;
    int64_t time_ms;
};

static int32_t pick(struct source *source, int32_t choices)
{
    return rand_r(&source->seed) % choices;
}

static void *items(struct source *source, size_t count, size_t size)
{
    return must(arena_alloc(&source->record->arena, count, size));
}

static const char *some_step(struct source *source)
{
    return source->record->steps[pick(source, (int32_t)source->record->step_count)].name;
}

/* Its statistics are often ahead of its points, as a sampler's are. */
static struct track some_track(struct source *source, enum track_kind kind)
{
    struct track track = {.kind = kind,
                          .earlier_hwm = UNKNOWN,
                          .step = kind == TRACK_RANK ? some_step(source) : NULL,
                          .rank = pick(source, RANKS),
                          .ended_ms = pick(source, 8) ? UNKNOWN : source->time_ms,
                          .problem = pick(source, 60) ? NULL : "not ours",
                          .statistics = {.samples = pick(source, 5),
                                         .pss.high = pick(source, 120) * MIB,
                                         .peak_time_ms = source->time_ms - pick(source, 300)},
                          .points = items(source, POINTS, sizeof(struct point)),
                          .point_count = (size_t)pick(source, POINTS + 1)};

    for (size_t i = 0; i < track.point_count; i++)
        track.points[i] =
            (struct point){source->time_ms - 250 + 100 * (int64_t)i, pick(source, 100) * MIB,
                           100 * MIB, GIB, (enum point_quality)pick(source, POINT_SPIKE + 1)};
    return track;
}

static struct entry some_update(struct source *source)
{
    static const enum track_kind kinds[] = {TRACK_NODE, TRACK_DAEMON, TRACK_RANK, TRACK_RANK};
    struct update update = {.node = pick(source, NODES),
                            .time_ms = source->time_ms,
                            .final = pick(source, 4) == 0,
                            .tracks = items(source, COUNT_OF(kinds), sizeof(struct track)),
                            .track_count = 1 + (size_t)pick(source, COUNT_OF(kinds)),
                            .cgroup = CGROUP_UNKNOWN,
                            .unseen_rss = UNKNOWN};

    for (size_t i = 0; i < update.track_count; i++)
        update.tracks[i] = some_track(source, kinds[i]);
    return (struct entry){ENTRY_UPDATE, .update = update};
}

static struct entry some_entry(struct source *source)
{
    struct record *record = source->record;
    int32_t rounds = (int32_t)record->snapshot_count;
    int32_t choice = pick(source, 40);
    char name[24];

    source->time_ms += pick(source, 200);
    snprintf(name, sizeof name, "7.%zu", record->step_count);
    if (choice == 0 || record->step_count == 0)
        return (struct entry){ENTRY_STEP, .step = {.name = arena_text(&record->arena, name)}};
    if (choice == 1 || rounds == 0)
        return (struct entry){ENTRY_ROUND,
                              .round = {rounds, source->time_ms, "mark", rounds + 1, NULL}};
    if (choice == 2)
        return (struct entry){ENTRY_GAP,
                              .gap = {UNKNOWN, source->time_ms,
                                      record->nodes[pick(source, NODES)]->host, .cause = "lost"}};
    if (choice == 3)
        return (struct entry){ENTRY_INCIDENT,
                              .incident = {INCIDENT_KILLED, .time_ms = source->time_ms}};
    if (choice > 9)
        return some_update(source);
    struct usage *rank = items(source, 1, sizeof *rank);

    *rank = (struct usage){some_step(source), pick(source, RANKS),
                           .memory.pss = pick(source, 100) * MIB};
    return (struct entry){ENTRY_READING, .reading = {pick(source, NODES), pick(source, rounds),
                                                     .ranks = rank, .rank_count = 1}};
}

static void one_entry_at_a_time_gives_what_all_at_once_do(void **state UNUSED)
{
    static const char *const hosts[NODES] = {"n10", "n2", "n2", "n1", "n2"};

    for (unsigned seed = 1; seed <= 20; seed++) {
        struct record record;
        struct source source = {&record, seed, 1000};
        struct job live;

        start(&record);
        job_build(&live, &record);
        for (int32_t id = 0; id < NODES; id++)
            add(&record, (struct entry){ENTRY_NODE, .node = {id, hosts[id], "prted", 30 + id % 2}});
        for (int i = 0; i < 80; i++) {
            add(&record, some_entry(&source));
            job_update(&live);
            assert_as_if_built_at_once(&live);
        }
        add(&record, (struct entry){ENTRY_END, .end = {OUTCOME_FINISHED, 0, source.time_ms, 0}});
        job_update(&live);
        assert_as_if_built_at_once(&live);
        assert_true(job_has_curves(&live));
        job_release(&live);
        record_release(&record);
    }
}

static void a_peak_that_came_ahead_of_its_point_is_drawn_once(void **state UNUSED)
{
    struct point points[] = {{100, 10 * MIB, 10 * MIB, GIB, POINT_MEASURED},
                             {500, 90 * MIB, 90 * MIB, GIB, POINT_MEASURED}};
    struct track tracks[COUNT_OF(points)];
    struct record record;
    struct job job;

    start(&record);
    add(&record, (struct entry){ENTRY_NODE, .node = {0, "n1"}});
    job_build(&job, &record);
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        tracks[i] =
            (struct track){TRACK_NODE,
                           .ended_ms = UNKNOWN,
                           .earlier_hwm = UNKNOWN,
                           .points = &points[i],
                           .point_count = 1,
                           .statistics = {.samples = 5, .pss.high = 90 * MIB, .peak_time_ms = 500}};
        add(&record, (struct entry){ENTRY_UPDATE, .update = {0, 600, false, &tracks[i], 1}});
        job_update(&job);
        struct curve curve = history_curve(&job.nodes[0]->series[SERIES_RANKS]);

        assert_int_equal(job.series[SERIES_RANKS].peak.pss, 90 * MIB);
        assert_int_equal(curve.count, 2);
        assert_int_equal(curve.moments[1].brief, i == 0);
        curve_release(&curve);
    }
    job_release(&job);
    record_release(&record);
}

enum {
    LONG_NODES = 6,
    LONG_STEP_MS = 60000,
    LEAK_PER_STEP = 600 * KIB
};

/* Ranks 0 and 1 leak, the second under a swing. Rank 2 only swings, 3 levels off, 4 takes a step.
 */
static int64_t long_run_pss(int32_t rank, int64_t step, int64_t steps)
{
    int64_t swing = step % 3 * 200 * MIB;
    const int64_t above[] = {step * LEAK_PER_STEP, step * LEAK_PER_STEP + swing, swing,
                             min64(step, steps / 2) * MIB, step > steps * 3 / 4 ? GIB : 0};

    return GIB + above[rank];
}

static void add_long_step(struct record *record, int32_t node, int64_t step, int64_t steps)
{
    struct point points[6] = {[5] = {.time_ms = step * LONG_STEP_MS}};
    struct track tracks[COUNT_OF(points)];

    for (int32_t i = 0; i < 6; i++) {
        if (i < 5) {
            points[i] = (struct point){step * LONG_STEP_MS, long_run_pss(i, step, steps), GIB, GIB,
                                       POINT_MEASURED};
            points[5].pss += points[i].pss;
        }
        tracks[i] = (struct track){i < 5 ? TRACK_RANK : TRACK_NODE,
                                   "s",
                                   node * 5 + i,
                                   .ended_ms = UNKNOWN,
                                   .points = &points[i],
                                   .point_count = 1};
    }
    add(record,
        (struct entry){ENTRY_UPDATE, .update = {node, step * LONG_STEP_MS, false, tracks, 6}});
}

/* Nodes take turns, as at a collector, or come one after another, as from a file of each. */
static void make_long_run(struct record *record, int64_t room, int64_t steps, bool by_node)
{
    static const char *const hosts[LONG_NODES] = {"n1", "n2", "n3", "n4", "n5", "n6"};

    start(record);
    record->timelines.room = room;
    for (int32_t id = 0; id < LONG_NODES; id++)
        add(record, (struct entry){ENTRY_NODE, .node = {id, hosts[id]}});
    for (int64_t i = 0; i < LONG_NODES * steps; i++)
        add_long_step(record, (int32_t)(by_node ? i / steps : i % LONG_NODES),
                      by_node ? i % steps : i / LONG_NODES, steps);
}

static void nodes_merge_in_any_order(void **state UNUSED)
{
    struct buffer texts[2];

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct record record;
        struct job job;

        make_long_run(&record, 0, 50, i);
        job_build(&job, &record);
        texts[i] = describe(&job);
        job_release(&job);
        record_release(&record);
    }
    assert_string_equal(buffer_text(&texts[0]), buffer_text(&texts[1]));
    buffer_release(&texts[0]);
    buffer_release(&texts[1]);
}

/* With the least room a rank keeps only its lows, and with more its highs too. */
static void a_long_run_stays_in_its_room_and_keeps_its_leaks(void **state UNUSED)
{
    for (int64_t trial = 0; trial < 16; trial++) {
        int64_t room = trial % 2 ? 64 * KIB : 4 * KIB, steps = 1000 + trial * trial * 37;
        struct record record;
        struct job job;

        make_long_run(&record, room, steps, trial / 2 % 2);
        job_build(&job, &record);
        assert_true(record.timelines.thinned);
        assert_in_range(record.timelines.bytes, 1, room + room / 4 + 4 * KIB);
        assert_int_equal(job.growing_count, 2 * LONG_NODES);
        for (size_t i = 0; i < job.growing_count; i++) {
            assert_in_range(job.growing[i]->rank % 5, 0, 1);
            assert_in_range(job.growing[i]->growth * LONG_STEP_MS / 1000, LEAK_PER_STEP * 0.9,
                            LEAK_PER_STEP * 1.1);
        }
        int64_t peak = 0;

        for (int64_t step = steps - 3; step < steps; step++) {
            int64_t total = 0;

            for (int32_t rank = 0; rank < 5; rank++)
                total += long_run_pss(rank, step, steps);
            peak = max64(peak, total);
        }
        assert_int_equal(job.hosts[0].series[SERIES_RANKS].peak.pss, peak);
        assert_int_equal(job.series[SERIES_RANKS].peak.pss, LONG_NODES * peak);
        job_release(&job);
        record_release(&record);
    }
}

static void no_two_steps_have_one_label(void **state UNUSED)
{
    static const struct {
        const char *name;
        const char *command;
        const char *label;
    } steps[] = {
        {STEP_COMMAND, NULL, "the script"}, {"4054974465", NULL, "step 1"},
        {"9.1", "solver", "solver"},        {"9.2", "solver #2", "solver #2"},
        {"9.3", "solver", "solver #3"},     {"9.4", "step 6", "step 6"},
        {"9.5", "", "step 6 #2"},           {"9.0", "mesher", "mesher"},
    };
    struct record record;
    struct job job;

    start(&record);
    job_build(&job, &record);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        add(&record,
            (struct entry){ENTRY_STEP, .step = {steps[i].name, .command = steps[i].command}});
        job_update(&job);
        for (size_t j = 0; j <= i; j++)
            assert_string_equal(job_step_label(&job, steps[j].name), steps[j].label);
        assert_int_equal(job_step_number(&job, steps[i].name), i);
    }
    assert_string_equal(job_step_label(&job, "never introduced"), "never introduced");
    assert_null(job_step_label(&job, NULL));
    job_release(&job);
    record_release(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_entry_at_a_time_gives_what_all_at_once_do),
        cmocka_unit_test(a_peak_that_came_ahead_of_its_point_is_drawn_once),
        cmocka_unit_test(nodes_merge_in_any_order),
        cmocka_unit_test(a_long_run_stays_in_its_room_and_keeps_its_leaks),
        cmocka_unit_test(no_two_steps_have_one_label),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
