/* The arithmetic of a snapshot, at its edges. */
#include "unit.h"

#include <math.h>

#include "analysis/breakdown.h"
#include "record/schema.h"

static void add(struct record *record, struct entry entry)
{
    struct error error;

    assert_int_equal(record_add(record, &entry, &error), 0);
}

static void start(struct record *record)
{
    *record = (struct record){0};
    add(record, (struct entry){ENTRY_RUN, .run = {.format_version = 1}});
    add(record, (struct entry){ENTRY_ROUND, .round = {.time_ms = 5000}});
}

static struct usage measured(const char *step, int64_t pss)
{
    struct usage usage = {.step = step, .memory = MEMORY_UNKNOWN};

    usage.memory.pss = pss;
    return usage;
}

static void add_node(struct record *record, const char *host, int32_t daemon_pid,
                     struct usage *ranks, size_t count)
{
    int32_t id = (int32_t)record->node_count;

    add(record, (struct entry){ENTRY_NODE, .node = {id, arena_text(&record->arena, host), "prted",
                                                    daemon_pid}});
    add(record, (struct entry){ENTRY_READING, .reading = {.node = id,
                                                          .daemon = measured(NULL, MIB),
                                                          .ranks = ranks,
                                                          .rank_count = count}});
}

struct point_in_job {
    struct job job;
    struct figures figures;
};

static void open_point(struct point_in_job *point, const struct record *record)
{
    job_build(&point->job, record);
    point->figures = figures_at(&point->job, &record->snapshots[0]);
}

static void close_point(struct point_in_job *point, struct record *record)
{
    figures_release(&point->figures);
    job_release(&point->job);
    record_release(record);
}

/* The figures of these ranks, alone on one host. */
static struct rank_totals figures_of(struct usage *ranks, size_t count)
{
    struct record record;
    struct point_in_job point;

    start(&record);
    add_node(&record, "n1", 30, ranks, count);
    open_point(&point, &record);
    struct rank_totals totals = point.figures.ranks;
    close_point(&point, &record);
    return totals;
}

static void counts_only_what_was_read(void **state UNUSED)
{
    static const struct {
        int64_t pss;
        enum process_state state;
        bool partial;
    } cases[] = {
        {0, PROCESS_EXITED, false},
        {0, PROCESS_NOT_STARTED, true},
        {GIB, PROCESS_UNREADABLE, true},
        {UNKNOWN, PROCESS_READ, true},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct usage ranks[] = {measured("job", cases[i].pss), measured("job", 8 * MIB)};

        ranks[0].state = cases[i].state;
        struct rank_totals figures = figures_of(ranks, 2);
        assert_int_equal(figures.total.bytes, 8 * MIB);
        assert_int_equal(figures.mean.bytes, 8 * MIB);
        assert_int_equal(figures.min.bytes, 8 * MIB);
        assert_int_equal(figures.total.partial, cases[i].partial);
        assert_int_equal(figures_of(ranks, 1).total.bytes, UNKNOWN);
    }
}

static void a_rank_that_was_partly_read_is_a_lower_bound(void **state UNUSED)
{
    struct usage rank = measured("job", 8 * MIB);

    rank.problem = "a child is not ours";
    struct rank_totals totals = figures_of(&rank, 1);
    assert_int_equal(totals.largest.pss.bytes, 8 * MIB);
    assert_true(totals.largest.pss.partial);
    assert_true(totals.total.partial);
}

static void compares_a_command_only_when_alone(void **state UNUSED)
{
    struct usage ranks[] = {measured(STEP_COMMAND, 90), measured("7.0", 10)};

    assert_int_equal(figures_of(ranks, 1).mean.bytes, 90);
    assert_int_equal(figures_of(ranks, 2).mean.bytes, 10);
    assert_int_equal(figures_of(ranks, 2).total.bytes, 100);
}

static void gives_no_mean_of_a_sum_that_overflowed(void **state UNUSED)
{
    struct usage ranks[200];

    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        ranks[i] = measured("job", MAX_FIGURE);
    struct rank_totals figures = figures_of(ranks, COUNT_OF(ranks));
    assert_int_equal(figures.total.bytes, INT64_MAX);
    assert_true(figures.total.partial);
    assert_int_equal(figures.mean.bytes, UNKNOWN);
    assert_true(isnan(figures.imbalance));
}

static void counts_a_shared_daemon_once(void **state UNUSED)
{
    struct record record;
    struct point_in_job point;

    start(&record);
    add_node(&record, "n1", 30, NULL, 0);
    add_node(&record, "n1", 31, NULL, 0);
    add_node(&record, "n1", 30, NULL, 0);
    add_node(&record, "n2", 31, NULL, 0);
    open_point(&point, &record);
    assert_int_equal(point.figures.host_count, 2);
    assert_int_equal(point.figures.hosts[0].daemons.total.bytes, 2 * MIB);
    assert_int_equal(point.figures.daemons.total.bytes, 3 * MIB);
    close_point(&point, &record);
}

static void sums_a_million_ranks(void **state UNUSED)
{
    struct usage ranks[128];
    struct record record;
    struct point_in_job point;

    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        ranks[i] = measured("job", i % 2 ? 3 * GIB : GIB);
    start(&record);
    for (int i = 10000; i > 0; i--) {
        char host[16];

        snprintf(host, sizeof host, "n%d", i);
        add_node(&record, host, 30, ranks, COUNT_OF(ranks));
    }
    open_point(&point, &record);
    assert_int_equal(point.figures.ranks.total.bytes, 2560000 * GIB);
    assert_int_equal(point.figures.ranks.mean.bytes, 2 * GIB);
    assert_string_equal(point.figures.hosts[1].name, "n2");
    assert_string_equal(point.figures.hosts[9999].name, "n10000");
    close_point(&point, &record);
}

static void merges_a_random_ending_that_looks_like_a_word(void **state UNUSED)
{
    struct mapping mappings[] = {
        {MAPPING_SHARED, "halo.cyzuiu", 64 * MIB},   {MAPPING_SHARED, "halo.*", 32 * MIB},
        {MAPPING_SHARED, "halo.*.qwhxkd", 16 * MIB}, {MAPPING_SHARED, "solver_matrix", 8 * MIB},
        {MAPPING_SHARED, "halo.indices", 4 * MIB},   {MAPPING_FILE, "halo.kernel", 2 * MIB},
    };
    static const char *const names[] = {"halo.*", "solver_matrix", "halo.indices", "halo.kernel"};
    struct usage rank = measured("s", 126 * MIB);
    struct record record;
    struct point_in_job point;
    struct breakdown breakdown;

    start(&record);
    add(&record, (struct entry){ENTRY_NODE, .node = {0, "n1", "prted", 30}});
    add(&record,
        (struct entry){ENTRY_READING, .reading = {.daemon = measured(NULL, MIB),
                                                  .ranks = &rank,
                                                  .rank_count = 1,
                                                  .rank_mappings = mappings,
                                                  .rank_mapping_count = COUNT_OF(mappings)}});
    open_point(&point, &record);
    breakdown_of(&breakdown, &point.figures);
    assert_int_equal(breakdown.ranks.row_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(breakdown.ranks.rows[i].name, names[i]);
    assert_int_equal(breakdown.ranks.rows[0].pss, 112 * MIB);
    assert_int_equal(breakdown.ranks.by_kind[MAPPING_SHARED], 124 * MIB);
    assert_int_equal(breakdown.ranks.total, 126 * MIB);
    breakdown_release(&breakdown);
    close_point(&point, &record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_only_what_was_read),
        cmocka_unit_test(a_rank_that_was_partly_read_is_a_lower_bound),
        cmocka_unit_test(compares_a_command_only_when_alone),
        cmocka_unit_test(gives_no_mean_of_a_sum_that_overflowed),
        cmocka_unit_test(counts_a_shared_daemon_once),
        cmocka_unit_test(sums_a_million_ranks),
        cmocka_unit_test(merges_a_random_ending_that_looks_like_a_word),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
