/* The collector, behind a transport that only keeps its orders. The tests play the nodes. */
#include "unit.h"

#include <event2/event.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/collector.h"
#include "collector/detail_plan.h"
#include "record/reader.h"
#include "record/stacks_merge.h"
#include "record/wire.h"

enum {
    PATIENCE_MS = 20000,
    LONG_MS = 600000 /* a timeout that no test waits for */
};

static struct {
    struct event_base *base;
    struct settings settings;
    struct collector *collector;
    struct order orders[64];
    size_t order_count;
    size_t orders_taken;
    struct unseen unseen;
    char path[32];
    struct record record;
} job;

static void keep_order(void *context UNUSED, const struct order *order)
{
    assert_true(job.order_count < COUNT_OF(job.orders));
    job.orders[job.order_count++] = *order;
}

static struct unseen find_unseen(void *context UNUSED, bool ever UNUSED)
{
    return job.unseen;
}

static void start(struct settings settings)
{
    struct error error;

    memset(&job, 0, sizeof job);
    snprintf(job.path, sizeof job.path, "collector.XXXXXX");
    close(mkstemp(job.path));
    job.base = event_base_new();
    job.settings = settings;
    job.settings.format = LIVE_NONE;
    job.settings.output = job.path;
    job.collector = collector_create(
        &(struct collector_setup){.base = job.base,
                                  .settings = &job.settings,
                                  .transport = {.name = "fake",
                                                .broadcast = keep_order,
                                                .causes = {"mute", "silent", "absent", NULL},
                                                .find_unseen = find_unseen},
                                  .command = (char *const[]){"app", NULL}},
        &error);
    assert_non_null(job.collector);
    collector_start(job.collector);
}

static void start_snapshot(int64_t timeout_ms)
{
    start((struct settings){
        .times_ms = {1}, .time_count = 1, .abort = true, .sampling.timeout_ms = timeout_ms});
}

static void start_limit(int64_t limit)
{
    start(
        (struct settings){.sampling = {.watch = true, .timeout_ms = LONG_MS, .limits.job = limit}});
}

/* Returns the status, and leaves the record as its file has it in job.record. */
static int finish(int32_t job_status)
{
    int status = collector_finish(job.collector, job_status);

    assert_int_equal(record_load(&job.record, job.path, NULL), 0);
    return status;
}

static int tear_down(void **state UNUSED)
{
    collector_destroy(job.collector);
    event_base_free(job.base);
    record_release(&job.record);
    return unlink(job.path);
}

static struct order next_order(enum order_kind kind)
{
    for (int64_t deadline = now_ms() + PATIENCE_MS;
         job.orders_taken == job.order_count && now_ms() < deadline; usleep(1000))
        event_base_loop(job.base, EVLOOP_NONBLOCK);
    assert_true(job.orders_taken < job.order_count);
    assert_int_equal(job.orders[job.orders_taken].kind, kind);
    return job.orders[job.orders_taken++];
}

static void send_from(int32_t node, struct entry entry)
{
    struct buffer message = {0};

    entry.sent_ms = now_ms();
    wire_encode(&entry, &message);
    assert_int_equal(collector_receive(job.collector, node, message.data, message.length, NULL), 0);
    buffer_release(&message);
}

/* Node N is the host nN, and has rank N - 1 of the step "app". */
static void join(int32_t node, int32_t step_size)
{
    char host[16];

    snprintf(host, sizeof host, "n%d", node);
    send_from(node, (struct entry){ENTRY_NODE, .node = {.host = host}});
    send_from(node, (struct entry){ENTRY_STEP, .step = {.name = "app", .size = step_size}});
}

static void answer(int32_t node, int32_t round, const char *mark)
{
    struct usage rank = {.step = "app", .rank = node - 1, .memory.pss = node * MIB};

    send_from(node, (struct entry){ENTRY_READING, .reading = {.round = round,
                                                              .mark = mark,
                                                              .occurrence = 1,
                                                              .ranks = &rank,
                                                              .rank_count = 1}});
}

static void raise_alarm(int32_t node, int64_t pss)
{
    send_from(node, (struct entry){ENTRY_TALLY, .tally = {.round = UNKNOWN, .pss = pss}});
}

static void tally(int32_t node, int32_t round, int64_t pss)
{
    send_from(node, (struct entry){ENTRY_TALLY, .tally = {.round = round, .pss = pss}});
}

static void ends_the_job_when_all_have_answered(void **state UNUSED)
{
    start_snapshot(LONG_MS);
    join(1, 2);
    join(2, 2);
    int32_t round = next_order(ORDER_READ).round;
    answer(1, round, NULL);
    answer(1, round, NULL);
    assert_int_equal(job.order_count, 1);
    answer(2, round, NULL);
    assert_int_equal(next_order(ORDER_STOP).status, STATUS_OK);
    assert_int_equal(finish(143), STATUS_OK);
    assert_int_equal(job.record.snapshots[0].reading_count, 2);
}

static void names_a_node_that_does_not_answer(void **state UNUSED)
{
    start_snapshot(50);
    join(1, 2);
    join(2, 2);
    answer(1, next_order(ORDER_READ).round, NULL);
    assert_int_equal(next_order(ORDER_STOP).status, STATUS_INCOMPLETE);
    assert_int_equal(finish(143), STATUS_INCOMPLETE);
    assert_string_equal(job.record.snapshots[0].gaps[0].host, "n2");
    assert_string_equal(job.record.snapshots[0].gaps[0].cause, "silent");
    assert_string_equal(job.record.snapshots[0].gaps[1].ranks, "1");
}

static void does_not_wait_for_a_node_that_left(void **state UNUSED)
{
    start_snapshot(LONG_MS);
    join(1, 2);
    join(2, 2);
    answer(1, next_order(ORDER_READ).round, NULL);
    collector_node_left(job.collector, 2, "it died");
    next_order(ORDER_STOP);
    assert_int_equal(finish(143), STATUS_INCOMPLETE);
    assert_string_equal(job.record.snapshots[0].gaps[0].cause, "it died");
}

static void late_nodes_get_a_snapshots_order_once(void **state UNUSED)
{
    start_snapshot(LONG_MS);
    join(1, 3);
    int32_t round = next_order(ORDER_READ).round;
    join(2, 3);
    join(3, 3);
    answer(1, round, NULL);
    assert_int_equal(next_order(ORDER_READ).round, round);
    answer(2, round, NULL);
    answer(3, round, NULL);
    next_order(ORDER_STOP);
    assert_int_equal(finish(143), STATUS_OK);
    assert_int_equal(job.record.snapshots[0].reading_count, 3);
}

static void a_late_node_gets_a_marks_order(void **state UNUSED)
{
    start_limit(0);
    join(1, 3);
    join(2, 3);
    answer(1, UNKNOWN, "setup");
    next_order(ORDER_READ);
    join(3, 3);
    assert_string_equal(next_order(ORDER_READ).mark, "setup");
    answer(2, UNKNOWN, "setup");
    answer(3, UNKNOWN, "setup");
    next_order(ORDER_RELEASE);
}

static void a_mark_that_is_long_past_asks_no_other_node(void **state UNUSED)
{
    struct usage rank = {.step = "app"};

    start_limit(0);
    collector_backdate(job.collector, 60000);
    join(1, 2);
    join(2, 2);
    collector_node_left(job.collector, 1, "it was cut off");
    send_from(1, (struct entry){ENTRY_HELLO, .hello = {.first = 2}});
    send_from(1, (struct entry){ENTRY_READING, .reading = {.round = UNKNOWN,
                                                           .time_ms = now_ms() - 30000,
                                                           .mark = "setup",
                                                           .occurrence = 1,
                                                           .ranks = &rank,
                                                           .rank_count = 1}});
    assert_string_equal(next_order(ORDER_RELEASE).mark, "setup");
    assert_int_equal(job.order_count, 1);
}

/* A node's part of the mark "step", which has held it for so long. */
static void mark_step(int32_t node, int32_t occurrence, int64_t held_ms)
{
    send_from(node, (struct entry){ENTRY_READING, .reading = {.round = UNKNOWN,
                                                              .mark = "step",
                                                              .occurrence = occurrence,
                                                              .time_ms = now_ms() - held_ms}});
}

static void one_order_refuses_a_loops_marks_for_all_nodes(void **state UNUSED)
{
    start_limit(0);
    for (int32_t node = 1; node <= 50; node++)
        join(node, 50);
    usleep(300000);
    for (int32_t occurrence = 1; occurrence <= 3; occurrence++)
        for (int32_t node = 1; node <= 50; node++)
            mark_step(node, occurrence, 300);
    for (int32_t round = 0; round < 2; round++) {
        assert_int_equal(next_order(ORDER_READ).round, round);
        assert_int_equal(next_order(ORDER_RELEASE).round, round);
    }
    assert_int_equal(next_order(ORDER_RELEASE).round, UNKNOWN);
    assert_int_equal(job.order_count, job.orders_taken);

    join(51, 51);
    mark_step(51, 3, 0);
    assert_int_equal(next_order(ORDER_RELEASE).round, UNKNOWN);
    answer(1, UNKNOWN, "end");
    assert_string_equal(next_order(ORDER_READ).mark, "end");
}

static void a_late_node_counts_towards_the_limit(void **state UNUSED)
{
    start_limit(100 * MIB);
    join(1, 3);
    raise_alarm(1, 60 * MIB);
    int32_t round = next_order(ORDER_TALLY).round;
    join(2, 3);
    tally(1, round, 60 * MIB);
    assert_int_equal(next_order(ORDER_TALLY).round, round);
    tally(2, round, 50 * MIB);

    round = next_order(ORDER_CONFIRM).round;
    join(3, 3);
    tally(1, round, 60 * MIB);
    tally(2, round, 50 * MIB);
    assert_int_equal(next_order(ORDER_CONFIRM).round, round);
    tally(3, round, 7 * MIB);
    assert_int_equal(next_order(ORDER_STOP).status, STATUS_LIMIT);
    assert_int_equal(finish(143), STATUS_LIMIT);
    assert_int_equal(job.record.incidents[0].pss, 117 * MIB);
}

static void an_estimate_alone_ends_no_job(void **state UNUSED)
{
    start_limit(100 * MIB);
    join(1, 1);
    raise_alarm(1, 110 * MIB);
    tally(1, next_order(ORDER_TALLY).round, 110 * MIB);
    tally(1, next_order(ORDER_CONFIRM).round, 90 * MIB);
    assert_int_equal(next_order(ORDER_ALLOW).bytes, 5 * MIB);
}

static void the_limit_does_not_wait_for_a_node_that_left(void **state UNUSED)
{
    start_limit(100 * MIB);
    join(1, 2);
    join(2, 2);
    raise_alarm(1, 120 * MIB);
    int32_t round = next_order(ORDER_TALLY).round;
    tally(1, round, 120 * MIB);
    tally(2, round, MIB);
    tally(1, next_order(ORDER_CONFIRM).round, 120 * MIB);
    collector_node_left(job.collector, 2, "it died");
    next_order(ORDER_STOP);
}

static void names_a_launch_that_brought_no_rank(void **state UNUSED)
{
    start_limit(0);
    join(1, UNKNOWN);
    job.unseen = (struct unseen){"ssh", "it went elsewhere"};
    assert_int_equal(finish(7), 7);
    assert_int_equal(job.record.gap_count, 1);
    assert_string_equal(job.record.gaps[0].ranks, RANKS_ALL);
    assert_string_equal(job.record.gaps[0].launch, "ssh");
    assert_contains(job.record.gaps[0].cause, "it went elsewhere");
}

static void start_stacks(int64_t time_ms, int64_t timeout_ms)
{
    start((struct settings){
        .times_ms = {time_ms},
        .time_count = time_ms > 0,
        .abort = true,
        .sampling = {
            .watch = !time_ms, .mappings = true, .stacks = true, .timeout_ms = timeout_ms}});
    join(1, 2);
    join(2, 2);
}

/* The node's rank holds `pss` at one site, whose one frame is `frame`: only 0 is there. */
static void answer_with_stacks(int32_t node, struct order order, int64_t pss, int32_t frame)
{
    const char *mark = order.kind == ORDER_READ ? NULL : MARK_NEAR_PEAK;
    struct usage rank = {.step = "app", .rank = node - 1, .memory.pss = pss};
    struct site site = {SITE_HEAP, false, &(struct frame_index){frame}, 1, .resident = pss};

    send_from(node, (struct entry){ENTRY_STACKS,
                                   .stacks = {.mark = mark,
                                              .occurrence = order.round,
                                              .time_ms = now_ms(),
                                              .rank_count = 1,
                                              .frames = &(struct frame){.function = "solve"},
                                              .frame_count = 1,
                                              .sites = &site,
                                              .site_count = 1}});
    send_from(node, (struct entry){ENTRY_READING, .reading = {.round = order.round,
                                                              .mark = mark,
                                                              .occurrence = order.round,
                                                              .time_ms = now_ms(),
                                                              .ranks = &rank,
                                                              .rank_count = 1}});
}

static void reading_finds(int64_t first, int64_t second)
{
    send_from(1, (struct entry){ENTRY_NEW_HIGH, .new_high = {.pss = TIB, .resting = true}});
    struct order order = next_order(ORDER_DETAIL);
    answer_with_stacks(1, order, first, 0);
    answer_with_stacks(2, order, second, 0);
}

static const struct stacks *stacks_at(enum stacks_moment moment)
{
    size_t at = 0;

    while (at < job.record.stacks_count && job.record.stacks[at].moment != moment)
        at++;
    assert_true(at < job.record.stacks_count);
    return &job.record.stacks[at];
}

static void unsound_stacks_are_left_out_and_missed(void **state UNUSED)
{
    start_stacks(1, LONG_MS);
    struct order order = next_order(ORDER_READ);
    answer_with_stacks(1, order, MIB, 0);
    answer_with_stacks(1, order, MIB, 0);
    answer_with_stacks(2, order, GIB, 1);
    next_order(ORDER_STOP);
    finish(0);
    assert_int_equal(stacks_resident(stacks_at(MOMENT_ROUND)), MIB);
    assert_string_equal(stacks_at(MOMENT_ROUND)->problem,
                        "the sites of 1 of 2 ranks could not be read");
}

static void a_silent_node_does_not_keep_a_limit_from_ending_the_job(void **state UNUSED)
{
    start_stacks(0, 50);
    send_from(1, (struct entry){ENTRY_INCIDENT, .incident = {.kind = INCIDENT_RANK_LIMIT}});
    answer_with_stacks(1, next_order(ORDER_FREEZE), GIB, 0);
    assert_int_equal(job.orders_taken, job.order_count);
    assert_int_equal(next_order(ORDER_STOP).status, STATUS_LIMIT);
    assert_int_equal(finish(143), STATUS_LIMIT);
    assert_int_equal(stacks_resident(stacks_at(MOMENT_LIMIT)), GIB);
    assert_string_equal(stacks_at(MOMENT_LIMIT)->problem, "1 node did not answer");
}

static void a_limits_reading_waits_for_no_node_that_came_or_left(void **state UNUSED)
{
    start_stacks(0, LONG_MS);
    send_from(1, (struct entry){ENTRY_INCIDENT, .incident = {.kind = INCIDENT_RANK_LIMIT}});
    struct order order = next_order(ORDER_FREEZE);
    join(3, 2);
    answer_with_stacks(1, order, GIB, 0);
    assert_int_equal(job.orders_taken, job.order_count);
    collector_node_left(job.collector, 2, "gone");
    assert_int_equal(job.order_count, job.orders_taken + 1);
    next_order(ORDER_STOP);
    finish(143);
    assert_string_equal(stacks_at(MOMENT_LIMIT)->problem, "1 node did not answer");
}

static void a_kill_gets_the_last_reading_before_its_victim_shrank(void **state UNUSED)
{
    start_stacks(0, LONG_MS);
    reading_finds(900 * MIB, 100 * MIB);
    reading_finds(100 * MIB, 500 * MIB);
    reading_finds(100 * MIB, 40 * MIB);
    send_from(2, (struct entry){ENTRY_INCIDENT,
                                .incident = {INCIDENT_OOM, 2, now_ms() + 1000, "app", .rank = 1}});
    finish(137);
    assert_int_equal(stacks_resident(stacks_at(MOMENT_KILL)), 600 * MIB);
    assert_int_equal(stacks_resident(stacks_at(MOMENT_PEAK)), 1000 * MIB);
}

static void a_nodes_later_peak_replaces_one_that_was_not_read_yet(void **state UNUSED)
{
    start_stacks(0, LONG_MS);
    send_from(1, (struct entry){ENTRY_NEW_HIGH, .new_high = {.past_ms = 100, .past_percent = 900}});
    send_from(1, (struct entry){ENTRY_NEW_HIGH, .new_high = {.past_ms = 200, .past_percent = 50}});
    send_from(2, (struct entry){ENTRY_NEW_HIGH, .new_high = {.past_ms = 300, .past_percent = 2}});
    assert_int_equal(next_order(ORDER_DETAIL).past_ms, 200);
    finish(0);
}

static void a_node_that_ends_at_a_new_high_has_the_others_read(void **state UNUSED)
{
    start_stacks(0, LONG_MS);
    reading_finds(100 * MIB, 100 * MIB);
    answer_with_stacks(2, (struct order){ORDER_DETAIL, .round = UNKNOWN}, 150 * MIB, 0);
    struct order order = next_order(ORDER_DETAIL);
    answer_with_stacks(2, order, 0, 0);
    answer_with_stacks(1, order, 90 * MIB, 0);
    finish(0);
    assert_int_equal(stacks_resident(stacks_at(MOMENT_PEAK)), 240 * MIB);
}

/* 1,000 nodes that grow all day, take 0.2 s to read, and leave 60 KiB each in the launcher. */
static void a_day_of_growth_stays_within_the_budgets(void **state UNUSED)
{
    struct detail_plan plan = {.cpu_budget_ppm = 10000, .shows_growth = true};
    struct job_level level = {.resting = true};
    int64_t readings = 0;
    int64_t passing = 0;

    for (int64_t now = 0; now < 86400000; now += 1000) {
        level.pss = TIB + now * (TIB / 10000000);
        if (detail_plan_due(&plan, &level) > now)
            continue;
        detail_plan_pay(&plan, now, 200000, 200000, 60 * KIB * 1000, 1000);
        level.highest_read = level.pss;
        readings++;
        passing += detail_plan_takes_passing(&plan, now);
    }
    assert_in_range(readings * 60 * KIB, 0, 3 * MIB / 2);
    assert_in_range(passing, 8, 80);
    assert_true(level.highest_read > level.pss / 4 * 3);
}

static void a_busy_host_still_has_readings_that_show_growth(void **state UNUSED)
{
    struct detail_plan plan = {.cpu_budget_ppm = 10000, .shows_growth = true};
    const struct job_level level = {.pss = GIB, .highest_read = GIB};
    int passing = 0;

    for (int64_t now = 0; now < 60000; now += 100) {
        if (detail_plan_due(&plan, &level) > now)
            continue;
        detail_plan_pay(&plan, now, 500000, 30000, 0, 1);
        passing += detail_plan_takes_passing(&plan, now);
    }
    assert_in_range(passing, 12, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(ends_the_job_when_all_have_answered, tear_down),
        cmocka_unit_test_teardown(names_a_node_that_does_not_answer, tear_down),
        cmocka_unit_test_teardown(does_not_wait_for_a_node_that_left, tear_down),
        cmocka_unit_test_teardown(late_nodes_get_a_snapshots_order_once, tear_down),
        cmocka_unit_test_teardown(a_late_node_gets_a_marks_order, tear_down),
        cmocka_unit_test_teardown(a_mark_that_is_long_past_asks_no_other_node, tear_down),
        cmocka_unit_test_teardown(one_order_refuses_a_loops_marks_for_all_nodes, tear_down),
        cmocka_unit_test_teardown(a_late_node_counts_towards_the_limit, tear_down),
        cmocka_unit_test_teardown(an_estimate_alone_ends_no_job, tear_down),
        cmocka_unit_test_teardown(the_limit_does_not_wait_for_a_node_that_left, tear_down),
        cmocka_unit_test_teardown(names_a_launch_that_brought_no_rank, tear_down),
        cmocka_unit_test_teardown(unsound_stacks_are_left_out_and_missed, tear_down),
        cmocka_unit_test_teardown(a_silent_node_does_not_keep_a_limit_from_ending_the_job,
                                  tear_down),
        cmocka_unit_test_teardown(a_limits_reading_waits_for_no_node_that_came_or_left, tear_down),
        cmocka_unit_test_teardown(a_kill_gets_the_last_reading_before_its_victim_shrank, tear_down),
        cmocka_unit_test_teardown(a_nodes_later_peak_replaces_one_that_was_not_read_yet, tear_down),
        cmocka_unit_test_teardown(a_node_that_ends_at_a_new_high_has_the_others_read, tear_down),
        cmocka_unit_test(a_day_of_growth_stays_within_the_budgets),
        cmocka_unit_test(a_busy_host_still_has_readings_that_show_growth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
