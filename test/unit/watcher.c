/* The watching sampler, on a made-up machine and clock. */
#include "machine.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/wire.h"
#include "sampler/watch/watched.h"

static struct local_node local;
static struct watch *watcher;
static int64_t now;
static struct {
    struct arena arena;
    struct incident incident;
    size_t incidents;
    struct update update;
    struct tally tally;
    size_t messages, bytes;
} heard;

static void hear(void *context UNUSED, const void *message, size_t length)
{
    struct entry entry;

    assert_int_equal(wire_decode(message, length, &heard.arena, &entry, NULL), 0);
    heard.messages++;
    heard.bytes += length;
    if (entry.kind == ENTRY_UPDATE)
        heard.update = entry.update;
    if (entry.kind == ENTRY_TALLY)
        heard.tally = entry.tally;
    if (entry.kind == ENTRY_INCIDENT && heard.incidents++ == 0)
        heard.incident = entry.incident;
}

static void pass(void)
{
    watcher_pass(watcher, now += 100, NULL, false);
}

/* The budget allows no walk but each rank's first. */
static void start(const struct fake_process *ranks, int count, struct limits limits)
{
    static const struct sampler_policy policy = {.message_allowance = COSTLY_MESSAGE_ALLOWANCE,
                                                 .thins_timelines = true,
                                                 .descriptor_divisor = GUEST_DESCRIPTOR_DIVISOR,
                                                 .reaps_ranks = true};

    local = (struct local_node){.setup = {.root = machine_root,
                                          .send = hear,
                                          .policy = policy,
                                          .sampling = {.min_change_ppm = 20000, .limits = limits}},
                                .fs.root = machine_root,
                                .rank_list.fs = &local.fs};
    for (int i = 0; i < count; i++) {
        machine_process(&ranks[i]);
        rank_list_enter(&local.rank_list, "job", i, ranks[i].pid);
    }
    now = now_ms();
    watcher = watcher_create(&local, -1);
    pass();
}

static int teardown(void **state)
{
    watcher_destroy(watcher);
    local_node_release(&local);
    arena_release(&heard.arena);
    memset(&heard, 0, sizeof heard);
    return machine_teardown(state);
}

static const struct watched *rank(size_t index)
{
    return local.rank_list.ranks[index]->watched;
}

static void change(struct fake_process *process, long anon, long shmem)
{
    process->anon = anon;
    process->shmem = shmem;
    machine_process(process);
}

static void estimates_follow_sharing(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 1000, .pss = 1000},
                                   {.pid = 11, .anon = 1000, .pss = 1000}};

    machine_write("/proc/meminfo", "Shmem: 500 kB\n");
    ranks[0].file = ranks[1].file = 4;
    start(ranks, 2, (struct limits){0});
    /* One segment that both map. */
    machine_write("/proc/meminfo", "Shmem: 8500 kB\n");
    change(&ranks[0], 3000, 8000);
    change(&ranks[1], 1000, 8000);
    pass();
    assert_int_equal(rank(0)->sample.quality, POINT_ESTIMATED);
    assert_int_equal(rank(0)->sample.pss, 7000 * KIB);
    /* And a segment each. */
    machine_write("/proc/meminfo", "Shmem: 12500 kB\n");
    change(&ranks[0], 3000, 10000);
    change(&ranks[1], 1000, 10000);
    pass();
    assert_int_equal(rank(0)->sample.pss, 9000 * KIB);
    /* The peer's exit leaves it the whole of the first, with no change in its own counters. */
    machine_write("/proc/meminfo", "Shmem: 10500 kB\n");
    machine_exit(&ranks[1], 0);
    pass();
    assert_in_range(rank(0)->sample.pss, 13000 * KIB, 13004 * KIB);
    /* It is its peak only if it does not end too. */
    assert_int_equal(rank(0)->series.statistics.pss.high, 9000 * KIB);
    now += 500;
    pass();
    assert_int_equal(rank(0)->series.statistics.pss.high, rank(0)->sample.pss);
}

static void a_spike_shows_through_the_high_water_mark(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 10000, .pss = 10000};

    start(&process, 1, (struct limits){0});
    process.hwm = 90000;
    machine_process(&process);
    pass();
    pass();
    const struct statistics *statistics = &rank(0)->series.statistics;
    assert_int_equal(statistics->pss.high, 90000 * KIB);
    assert_int_equal(statistics->peak_quality, POINT_SPIKE);
    assert_int_equal(statistics->pss.mean, 10000 * KIB);
    assert_int_equal(statistics->samples, 3);
}

static void spikes_add_up_when_the_sampler_had_no_turn_for_long(void **state UNUSED)
{
    struct fake_process processes[] = {{.pid = 10, .anon = 10000, .pss = 10000},
                                       {.pid = 11, .anon = 10000, .pss = 10000}};

    start(processes, 2, (struct limits){0});
    for (long round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(processes); i++) {
            processes[i].hwm = 50000 + round * 40000;
            machine_process(&processes[i]);
        }
        now += round * 15000;
        pass();
        now += 1000;
        pass();
        assert_int_equal(heard.update.tracks[0].statistics.pss.high,
                         (round ? 180000 : 60000) * KIB);
    }
}

/* Sleep as the sampler would. Returns for how long. */
static int64_t tick(void)
{
    int64_t interval = pace_interval(watcher);

    watcher_pass(watcher, now += interval, NULL, true);
    return interval;
}

/* Returns the interval that a quiet minute ends with. */
static int64_t rest(void)
{
    local.setup.sampling.interval_ms = 100;
    local.setup.sampling.longest_interval_ms = 1000;
    for (int64_t until = now + 60000; now < until;)
        tick();
    return pace_interval(watcher);
}

static void grow(struct fake_process *process, long anon)
{
    process->faults += (anon > process->anon ? anon - process->anon : 0) / 4;
    process->pss = process->anon = anon;
    process->hwm = anon > process->hwm ? anon : process->hwm;
    machine_process(process);
}

static void the_interval_lengthens_at_rest_and_a_change_restores_it(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 100000, .pss = 100000};

    start(&process, 1, (struct limits){0});
    assert_int_equal(rest(), 1000);
    grow(&process, 100100);
    tick();
    assert_int_equal(tick(), 1000);
    grow(&process, 200000);
    tick();
    assert_int_equal(tick(), 100);
    assert_int_equal(rank(0)->sample.pss, 200000 * KIB);
    assert_int_equal(rest(), 1000);
    /* Half the time at each size. */
    assert_in_range(rank(0)->series.statistics.pss.mean, 147000 * KIB, 153000 * KIB);
    /* What comes and goes below the high-water mark leaves only its page faults. */
    process.faults += 10000;
    machine_process(&process);
    tick();
    assert_int_equal(tick(), 100);
    assert_int_equal(rest(), 1000);
    local.setup.sampling.longest_interval_ms = 100;
    assert_int_equal(pace_interval(watcher), 100);
    local.setup.sampling.mappings = true;
    assert_int_equal(rest(), 100);
}

static void a_peak_of_all_ranks_within_a_long_interval_is_the_nodes(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 10000, .pss = 10000},
                                   {.pid = 11, .anon = 10000, .pss = 10000}};

    start(ranks, 2, (struct limits){0});
    assert_int_equal(rest(), 1000);
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        grow(&ranks[i], 90000);
        grow(&ranks[i], 10000);
    }
    tick();
    assert_int_equal(rank(1)->series.statistics.pss.high, 90000 * KIB);
    assert_int_equal(rest(), 1000);
    assert_int_equal(heard.update.tracks[0].statistics.pss.high, 180000 * KIB);
    /* One passes its mark, and the other stays below its own. */
    grow(&ranks[0], 200000);
    grow(&ranks[1], 80000);
    grow(&ranks[0], 10000);
    grow(&ranks[1], 10000);
    rest();
    assert_int_equal(heard.update.tracks[0].statistics.pss.high, 280000 * KIB);
}

static void ranks_that_peaked_in_turn_keep_the_interval(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 10000, .pss = 10000},
                                   {.pid = 11, .anon = 10000, .pss = 10000}};

    start(ranks, 2, (struct limits){0});
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        grow(&ranks[i], 90000);
        pass();
        grow(&ranks[i], 10000);
        pass();
    }
    assert_int_equal(rest(), 100);
}

/* After a quiet minute, the rank grows by 8 MiB a millisecond from just after a pass. Returns its
 * size when that is first told. */
static int64_t size_when_told(struct limits limits, int64_t *first_interval)
{
    struct fake_process process = {.pid = 10, .anon = 100000, .pss = 100000};

    start(&process, 1, limits);
    watcher->check.allowance = limits.job ? limits.job - process.pss * KIB : 0;
    *first_interval = rest();
    while (heard.incidents == 0 && (!limits.job || heard.tally.pss <= limits.job) &&
           process.anon * KIB < 4 * TIB) {
        grow(&process, process.anon + 8 * KIB * pace_interval(watcher));
        tick();
    }
    return process.anon * KIB;
}

static void check_limit_after_rest(struct limits limits)
{
    int64_t limit = limits.rank + limits.node + limits.job;
    int64_t interval;

    assert_in_range(size_when_told(limits, &interval), limit, limit + limit / 100 * 15);
    assert_in_range(interval, 100, limit / (16 * MIB));
}

static void a_ranks_limit_holds_after_a_rest(void **state UNUSED)
{
    check_limit_after_rest((struct limits){.rank = 6 * GIB});
}

static void a_nodes_limit_holds_after_a_rest(void **state UNUSED)
{
    check_limit_after_rest((struct limits){.node = 6 * GIB});
}

static void a_jobs_limit_holds_after_a_rest(void **state UNUSED)
{
    check_limit_after_rest((struct limits){.job = 6 * GIB});
}

static void only_a_near_limit_shortens_the_interval(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 100000, .pss = 100000};

    start(&process, 1, (struct limits){.rank = TIB, .job = 4 * TIB});
    assert_int_equal(rest(), 100);
    watcher->check.allowance = TIB;
    assert_int_equal(pace_interval(watcher), 1000);
    watcher->check.allowance = GIB;
    assert_int_equal(pace_interval(watcher), 100);
}

static void a_full_cgroup_keeps_the_interval(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 100000, .pss = 100000};

    machine_write("/proc/self/mountinfo", "1 1 0:1 / /cg rw - cgroup2 cgroup2 rw\n");
    machine_write("/proc/10/cgroup", "0::/job\n");
    machine_write("/cg/job/memory.max", "%" PRId64 "\n", (int64_t)(4 * GIB));
    machine_write("/cg/job/memory.current", "%" PRId64 "\n", (int64_t)GIB);
    machine_write("/cg/job/memory.stat", "active_file 0\ninactive_file 0\n");
    start(&process, 1, (struct limits){0});
    assert_int_equal(rest(), 1000);
    machine_write("/cg/job/memory.current", "%" PRId64 "\n", (int64_t)(4 * GIB - 50 * MIB));
    assert_int_equal(rest(), 100);
}

static void only_a_true_reading_trips_a_limit(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    start(&process, 1, (struct limits){.rank = 50 * MIB});
    change(&process, 1000, 80000);
    pass();
    assert_int_equal(heard.incidents, 0);
    process.pss = 60000;
    change(&process, 60000, 80000);
    now += 60000;
    pass();
    assert_int_equal(heard.incident.kind, INCIDENT_RANK_LIMIT);
    assert_int_equal(heard.incident.pss, 60000 * KIB);
}

/* With `stat` left as it was, the next pass keeps the old counters and its walks meet the change.
 */
static void change_during_the_pass(struct fake_process process, long anon, long shmem, long pss)
{
    process.anon = anon;
    process.shmem = shmem;
    process.pss = pss;
    machine_memory(&process);
}

static void confirm(void)
{
    watcher_pass(watcher, now += 60000, &(struct order){.kind = ORDER_CONFIRM, .round = 1}, false);
}

static int64_t exposed_kib(const char *path, long pss)
{
    static const struct pool pool = {.shmem_sum = 400000 * KIB, .shmem_distinct = 400000 * KIB};

    machine_write("/proc/10/maps", "40000000-60000000 rw-s 00000000 00:01 7 %s\n", path);
    machine_memory(&(struct fake_process){.pid = 10, .anon = 1000, .shmem = 400000, .pss = pss});
    confirm();
    return estimate_exposed(&pool, local.rank_list.ranks[0]) / KIB;
}

static void others_can_move_only_shared_memory_that_they_have_or_can_open(void **state UNUSED)
{
    start(&(struct fake_process){.pid = 10, .anon = 1000, .shmem = 400000, .pss = 401000}, 1,
          (struct limits){0});
    assert_int_equal(exposed_kib("/dev/shm/window (deleted)", 401000), 0);
    assert_int_equal(exposed_kib("/dev/shm/window", 401000), 200000);
    assert_int_equal(exposed_kib("/SYSV00000001 (deleted)", 401000), 200000);
    assert_int_equal(exposed_kib("/dev/shm/window (deleted)", 101000), 300000);
}

static void walks_wait_for_a_burst_of_mapping_but_not_for_ever(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    start(&process, 1, (struct limits){0});
    local.setup.sampling.cpu_budget_ppm = 1000000;
    for (int i = 1; i <= 20; i++) {
        process.pss += 8000;
        change(&process, 1000, i * 8000L);
        pass();
        assert_int_equal(rank(0)->sample.quality, i < 20 ? POINT_ESTIMATED : POINT_MEASURED);
    }
}

static void a_large_peak_is_walked_only_if_it_lasts(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    start(&process, 1, (struct limits){0});
    local.setup.sampling.cpu_budget_ppm = 1000000;
    grow(&process, 10 * GIB / KIB);
    for (int i = 0; i < 50; i++)
        pass();
    assert_int_equal(rank(0)->sample.pss, 10 * GIB);
    assert_int_equal(rank(0)->walk.pss, 1000 * KIB);
    now += 10000;
    pass();
    assert_int_equal(rank(0)->walk.pss, 10 * GIB);
}

/* The node holds 10,000 KiB throughout. Its own limit and the job's rest on the same walks. */
static void an_attach_between_walks_is_counted_once(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 1000, .shmem = 8000, .pss = 9000},
                                   {.pid = 11, .anon = 1000, .pss = 1000}};

    start(ranks, 2, (struct limits){0});
    change(&ranks[1], 1000, 2000);
    pass();
    local.setup.sampling.limits = (struct limits){.node = 11000 * KIB, .job = 11000 * KIB};
    change_during_the_pass(ranks[0], 1000, 8000, 8000);
    change_during_the_pass(ranks[1], 1000, 8000, 5000);
    confirm();
    assert_int_equal(heard.incidents, 0);
    assert_in_range(heard.tally.pss, 1, 10000 * KIB);
    assert_int_equal(rank(0)->sample.pss + rank(1)->sample.pss, 10000 * KIB);
    assert_int_equal(rank(1)->sample.quality, POINT_ESTIMATED);
}

static void memory_that_changes_ranks_between_walks_trips_no_limit(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 8000, .pss = 8000},
                                   {.pid = 11, .anon = 1000, .pss = 1000}};

    start(ranks, 2, (struct limits){0});
    pass();
    change_during_the_pass(ranks[0], 1000, 0, 1000);
    machine_write("/proc/10/smaps_rollup", "Rss: 8000 kB\nPss: 8000 kB\nAnonymous: 8000 kB\n");
    change_during_the_pass(ranks[1], 8000, 0, 8000);
    confirm();
    assert_int_equal(heard.tally.pss, 9000 * KIB);
}

static void a_detach_during_a_pass_moves_the_estimate_once(void **state UNUSED)
{
    struct fake_process ranks[3];

    for (int i = 0; i < 3; i++)
        ranks[i] = (struct fake_process){.pid = 10 + i, .anon = 1000, .shmem = 9000, .pss = 4000};
    start(ranks, 3, (struct limits){0});
    pass();
    change_during_the_pass(ranks[0], 1000, 9000, 5500);
    change_during_the_pass(ranks[1], 1000, 9000, 5500);
    change_during_the_pass(ranks[2], 1000, 0, 1000);
    confirm();
    change(&ranks[2], 1000, 0);
    pass();
    assert_int_equal(rank(0)->sample.pss, 5500 * KIB);
    assert_int_equal(rank(0)->series.statistics.pss.high, 5500 * KIB);
    /* With the job at rest a walk is believed, however far it is from the estimate. */
    change_during_the_pass(ranks[0], 1000, 9000, 2000);
    confirm();
    assert_int_equal(rank(0)->sample.pss, 2000 * KIB);
    assert_int_equal(rank(0)->sample.quality, POINT_MEASURED);
}

static void an_unreadable_helper_makes_a_lower_bound_that_limits_use(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    machine_process(&(struct fake_process){.pid = 11, .parent = 10, .anon = 500, .file = 900});
    machine_refuse(11);
    start(&process, 1, (struct limits){.rank = 50 * MIB});
    assert_int_equal(rank(0)->sample.pss, 1500 * KIB);
    assert_non_null(heard.update.tracks[1].problem);
    process.pss = 60000;
    change(&process, 60000, 0);
    now += 60000;
    pass();
    assert_int_equal(heard.incident.kind, INCIDENT_RANK_LIMIT);
    assert_int_equal(heard.incident.pss, 60500 * KIB);
}

static void a_wholly_unreadable_rank_still_has_a_limit(void **state UNUSED)
{
    start(NULL, 0, (struct limits){.node = 50 * MIB});
    machine_process(&(struct fake_process){.pid = 10, .anon = 60000, .file = 900});
    machine_refuse(10);
    rank_list_enter(&local.rank_list, "job", 0, 10);
    pass();
    assert_int_equal(rank(0)->sample.pss, UNKNOWN);
    assert_int_equal(heard.incident.kind, INCIDENT_NODE_LIMIT);
    assert_int_equal(heard.incident.pss, 60000 * KIB);
}

static void passing_processes_leave_a_rank_readable(void **state UNUSED)
{
    long just_now = (clock_us(CLOCK_BOOTTIME) / 1000000 + 300) * sysconf(_SC_CLK_TCK);

    /* One is set-uid, and the other exits between its counters and its walk. */
    machine_process(
        &(struct fake_process){.pid = 11, .parent = 10, .file = 900, .start = just_now});
    machine_refuse(11);
    machine_process(&(struct fake_process){.pid = 12, .parent = 10, .anon = 300, .forked = true});
    machine_write("/proc/12/smaps_rollup", "%s", "");
    start(&(struct fake_process){.pid = 10, .anon = 1000, .pss = 1000}, 1, (struct limits){0});
    assert_int_equal(rank(0)->sample.pss, 1000 * KIB);
    assert_int_equal(rank(0)->sample.quality, POINT_MEASURED);
    assert_null(rank(0)->problem);
}

static void a_rank_whose_forks_spoil_every_walk_is_still_read(void **state UNUSED)
{
    machine_process(
        &(struct fake_process){.pid = 11, .parent = 10, .anon = 80000, .file = 4, .forked = true});
    machine_write("/proc/11/smaps_rollup", "%s", "");
    start(&(struct fake_process){.pid = 10, .anon = 80000, .pss = 40000}, 1, (struct limits){0});
    assert_int_equal(rank(0)->sample.pss, 80000 * KIB);
    pass();
    pass();
    assert_int_equal(rank(0)->sample.quality, POINT_MEASURED);
    assert_int_equal(rank(0)->sample.pss, 80000 * KIB);
}

static void a_helper_that_outlives_its_rank_does_not_hold_back_the_last_update(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    machine_process(&(struct fake_process){.pid = 11, .parent = 10, .anon = 500, .pss = 500});
    start(&process, 1, (struct limits){0});
    machine_exit(&process, 0);
    pass();
    assert_true(heard.update.final);
    assert_int_equal(rank(0)->sample.pss, 500 * KIB);
}

/* With 256 CPUs a batch is 512 pages, so on eight of them a counter can be 16 MiB or more out. */
static void start_on_kernel(const char *release, struct fake_process *process, int64_t limit)
{
    *process =
        (struct fake_process){.pid = 10, .anon = 100000, .pss = 100000, .cpus = "0-3,8,10-12"};
    machine_write("/proc/sys/kernel/osrelease", "%s\n", release);
    machine_write("/sys/devices/system/cpu/online", "0-255\n");
    start(process, 1, (struct limits){.rank = limit});
}

static void miscount(struct fake_process *process, long counted, long hwm, long truth)
{
    process->hwm = hwm;
    change(process, counted, 0);
    machine_write("/proc/10/smaps_rollup", "Rss: %ld kB\nPss: %ld kB\nAnonymous: %ld kB\n", truth,
                  truth, truth);
    pass();
}

static void noise_in_the_counters_is_no_growth_spike_or_release(void **state UNUSED)
{
    const struct statistics *statistics;
    struct fake_process process;

    start_on_kernel("6.8.0-45-generic", &process, 0);
    statistics = &rank(0)->series.statistics;
    miscount(&process, 108000, 108000, 100000);
    miscount(&process, 85000, 115000, 100000);
    confirm();
    assert_int_equal(heard.tally.pss, 100000 * KIB);
    miscount(&process, 114000, 115000, 100000);
    assert_int_equal(statistics->pss.high, 100000 * KIB);
    assert_int_equal(statistics->pss.low, 100000 * KIB);
    assert_int_equal(statistics->rss.high, 100000 * KIB);
    assert_int_equal(statistics->hwm, 100000 * KIB);
    /* What is beyond the noise still shows. */
    miscount(&process, 114000, 900000, 100000);
    assert_int_equal(statistics->peak_quality, POINT_SPIKE);
    assert_in_range(statistics->pss.high, 885000 * KIB, 915000 * KIB);
}

static void growth_that_the_noise_hides_trips_a_limit(void **state UNUSED)
{
    struct fake_process process;

    start_on_kernel("6.15.2", &process, 110000 * KIB);
    now += 60000;
    miscount(&process, 100000, 0, 112000);
    assert_int_equal(heard.incident.pss, 112000 * KIB);
}

static void later_kernels_counters_are_believed(void **state UNUSED)
{
    struct fake_process process;

    start_on_kernel("6.16.0", &process, 0);
    miscount(&process, 108000, 0, 108000);
    assert_int_equal(rank(0)->sample.pss, 108000 * KIB);
}

static void write_cgroup_v2(void)
{
    machine_write("/proc/self/mountinfo",
                  "30 1 0:26 / /sys/fs/c\\040g rw shared:4 - cgroup2 cgroup2 rw\n");
    machine_write("/proc/10/cgroup", "0::/job/step/task\n");
    machine_write("/sys/fs/c g/job/memory.max", "104857600\n");
    machine_write("/sys/fs/c g/job/memory.current", "90000000\n");
    machine_write(
        "/sys/fs/c g/job/memory.stat",
        "anon 5\nfile 40000000\nshmem 10000000\ninactive_file 20000000\nactive_file 10000000\n");
    machine_write("/sys/fs/c g/job/step/memory.max", "max\n");
    machine_write("/sys/fs/c g/job/step/memory.events", "oom 3\noom_kill 2\noom_group_kill 0\n");
}

static void cgroup_v2_tells_of_the_killer(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 9000, .pss = 9000};

    write_cgroup_v2();
    start(&process, 1, (struct limits){0});
    assert_int_equal(heard.update.cgroup.limit, 100 * MIB);
    assert_int_equal(heard.update.cgroup.cache, 30000000);
    assert_int_equal(heard.update.cgroup.used, 60000000);
    machine_write("/sys/fs/c g/job/step/memory.events", "oom 4\noom_kill 3\n");
    machine_exit(&process, SIGKILL);
    pass();
    assert_int_equal(heard.incident.kind, INCIDENT_OOM);
    assert_int_equal(heard.incident.limit, 100 * MIB);
    assert_int_equal(heard.incident.pss, 9000 * KIB);
    assert_true(heard.update.final);
}

#define JOB "/sys/fs/cgroup/job"

static void write_charge(const char *folder, int64_t anon, int64_t shmem)
{
    char path[128];

    snprintf(path, sizeof path, "%s/memory.current", folder);
    machine_write(path, "%" PRId64 "\n", anon + shmem + 35 * MIB);
    snprintf(path, sizeof path, "%s/memory.stat", folder);
    machine_write(path,
                  "anon %" PRId64 "\nkernel 5242880\nshmem %" PRId64 "\nfile_mapped 0\n"
                  "inactive_file 20971520\nactive_file 10485760\nslab_reclaimable 3145728\n",
                  anon, shmem);
}

/* Process 10 is in `path`, with the others that `processes` lists. */
static void write_own_cgroup(const char *path, const char *processes)
{
    machine_write("/proc/self/mountinfo", "30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
    machine_write("/proc/10/cgroup", "0::%s\n", path);
    machine_write(JOB "/cgroup.procs", "%s", "");
    machine_write(JOB "/task/cgroup.procs", "%s", processes);
    write_charge(JOB, 10 * MIB, 0);
}

static void a_cgroup_of_its_own_gives_the_need(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .parent = 5, .anon = 10240, .pss = 10240};

    machine_process(&(struct fake_process){.pid = 5, .parent = 1});
    write_own_cgroup("/job/task", "5\n10\n");
    start(&process, 1, (struct limits){0});
    assert_int_equal(heard.update.need.charge, 12 * MIB);
    write_charge(JOB, 10 * MIB, 300 * MIB);
    pass();
    write_charge(JOB, 10 * MIB, 0);
    now += 1000;
    pass();
    assert_int_equal(heard.update.need.total, 312 * MIB);
    assert_int_equal(heard.update.need.charge, 312 * MIB);
    assert_int_equal(heard.update.need.unmapped_shared, 300 * MIB);
    assert_int_equal(heard.update.need.kernel, 2 * MIB);
    assert_int_equal(heard.update.series_count, 1);
    assert_string_equal(heard.update.series->name, SERIES_CGROUP);
    assert_int_equal(heard.update.series->point_count, 2);
    assert_int_equal(heard.update.series->points[0].pss, 312 * MIB);
    assert_int_equal(heard.update.series->points[1].pss, 12 * MIB);
}

static void kernel_memory_from_before_the_launch_is_not_the_jobs(void **state UNUSED)
{
    long just_now = (clock_us(CLOCK_BOOTTIME) / 1000000 + 300) * sysconf(_SC_CLK_TCK);

    write_own_cgroup("/job/task", "10\n");
    start(&(struct fake_process){.pid = 10, .anon = 10240, .pss = 10240, .start = just_now}, 1,
          (struct limits){0});
    assert_int_equal(heard.update.need.charge, 10 * MIB);
    assert_int_equal(heard.update.need.total, 10 * MIB);
    machine_write(JOB "/memory.current", "%" PRId64 "\n", (int64_t)(42 * MIB));
    machine_write(JOB "/memory.stat", "kernel 33554432\nshmem 0\ninactive_file 0\nactive_file 0\n");
    watcher->urgent = true;
    pass();
    assert_int_equal(heard.update.need.kernel, 30 * MIB);
    assert_int_equal(heard.update.need.charge, 40 * MIB);
}

static void swap_is_in_the_need_once_and_trips_a_limit(void **state UNUSED)
{
    struct fake_process process = {
        .pid = 10, .anon = 1024, .pss = 512, .swap = 40960, .swap_pss = 20480};
    struct fake_process child = process;

    child.pid = 11;
    child.parent = 10;
    child.file = 4;
    child.forked = true;
    machine_process(&child);
    start(&process, 1, (struct limits){.rank = 50 * MIB});
    assert_int_equal(heard.update.need.total, 41 * MIB);
    assert_int_equal(heard.update.tracks[1].swap, 40 * MIB);
    assert_string_equal(heard.update.series->name, SERIES_SWAPPED);
    assert_int_equal(heard.update.series->points[0].pss, 40 * MIB);
    assert_int_equal(heard.incidents, 0);
    process.swap += 20480;
    process.swap_pss += 20480;
    process.faults += 5120;
    machine_process(&process);
    now += 60000;
    pass();
    assert_int_equal(heard.incident.pss, 61 * MIB);
}

static void a_cgroups_swap_is_in_its_charge(void **state UNUSED)
{
    write_own_cgroup("/job/task", "10\n");
    machine_write(JOB "/memory.swap.current", "%" PRId64 "\n", (int64_t)(400 * MIB));
    start(&(struct fake_process){.pid = 10, .anon = 10240, .pss = 10240}, 1, (struct limits){0});
    assert_int_equal(heard.update.need.swap, 400 * MIB);
    assert_int_equal(heard.update.need.charge, 412 * MIB);
}

/* Each has 10 MiB of its own, and they share 100. */
static void start_on_huge_pages(const char *mount_options, struct limits limits)
{
    struct fake_process ranks[2];

    for (int i = 0; i < 2; i++)
        ranks[i] = (struct fake_process){
            .pid = 10 + i, .anon = 1024, .pss = 1024, .hugetlb = 112640, .shared_hugetlb = 102400};
    machine_write("/proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 %s\n",
                  mount_options);
    machine_write("/proc/meminfo",
                  "HugePages_Free: 40\nHugepagesize: 2048 kB\nHugetlb: 204800 kB\n");
    start(ranks, 2, limits);
}

static void shared_huge_pages_count_once_towards_a_limit(void **state UNUSED)
{
    start_on_huge_pages("rw", (struct limits){.node = 123 * MIB});
    assert_string_equal(heard.update.series->name, SERIES_HUGE_PAGES);
    assert_int_equal(heard.update.series->points[0].pss, 120 * MIB);
    assert_int_equal(heard.update.need.total, 2 * MIB);
    assert_int_equal(heard.incidents, 0);
    local.setup.sampling.limits.node = 121 * MIB;
    now += 60000;
    pass();
    assert_int_equal(heard.incident.pss, 122 * MIB);
}

static void huge_pages_are_in_the_need_where_they_are_charged(void **state UNUSED)
{
    start_on_huge_pages("rw,nsdelegate,memory_hugetlb_accounting", (struct limits){0});
    assert_int_equal(heard.update.need.hugetlb, 120 * MIB);
    assert_int_equal(heard.update.need.total, 122 * MIB);
}

static void a_fork_that_is_not_seen_takes_no_pss(void **state UNUSED)
{
    start(&(struct fake_process){.pid = 10, .anon = 80000, .pss = 40000}, 1, (struct limits){0});
    assert_int_equal(rank(0)->sample.pss, 80000 * KIB);
}

/* The fork takes 10 MB of page faults in each of ten passes, and the budget allows no walk. */
static int64_t peak_after_faults(long copied, long file)
{
    struct fake_process parent = {.pid = 10, .anon = 200000, .file = 50000, .pss = 150000};
    struct fake_process fork = {
        .pid = 11, .parent = 10, .anon = 200000, .pss = 100000, .forked = true};

    machine_process(&fork);
    start(&parent, 1, (struct limits){0});
    local.setup.sampling.cpu_budget_ppm = 1000000;
    pass();
    local.setup.sampling.cpu_budget_ppm = 0;
    for (int i = 0; i < 10; i++) {
        fork.faults += 2500;
        fork.file += file;
        fork.pss += copied;
        machine_process(&fork);
        pass();
    }
    return rank(0)->series.statistics.pss.high;
}

static void a_fork_that_copies_raises_the_peak(void **state UNUSED)
{
    assert_int_equal(peak_after_faults(10000, 0), 350000 * KIB);
}

static void a_fork_that_maps_and_unmaps_does_not(void **state UNUSED)
{
    assert_int_equal(peak_after_faults(0, 0), 250000 * KIB);
}

static void nor_does_one_that_maps_its_parents_files(void **state UNUSED)
{
    assert_int_equal(peak_after_faults(0, 4000), 250000 * KIB);
}

static void a_stranger_spoils_a_cgroup_when_it_comes(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .parent = 5, .anon = 10240, .pss = 10240};

    machine_process(&(struct fake_process){.pid = 5, .parent = 1});
    write_own_cgroup("/job/task", "5\n10\n");
    start(&process, 1, (struct limits){0});
    machine_process(&(struct fake_process){.pid = 20, .parent = 5});
    machine_write(JOB "/other/cgroup.procs", "20\n");
    write_charge(JOB, 500 * MIB, 300 * MIB);
    watcher->urgent = true;
    pass();
    assert_int_equal(heard.update.need.charge, 12 * MIB);
    assert_int_equal(heard.update.need.total, 12 * MIB);
}

static void slurms_cgroup_is_the_one_above_the_steps(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 10240, .pss = 10240};

    write_own_cgroup("/slurmstepd.scope/job_7/step_0/user/task_0", "");
    write_charge("/sys/fs/cgroup/slurmstepd.scope/job_7/step_0/user/task_0", 10 * MIB, 0);
    write_charge("/sys/fs/cgroup/slurmstepd.scope/job_7", 20 * MIB, 100 * MIB);
    start(&process, 1, (struct limits){0});
    assert_int_equal(heard.update.need.charge, 122 * MIB);
}

static void so_it_is_for_ranks_of_two_steps(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 1024, .pss = 1024},
                                   {.pid = 11, .anon = 1024, .pss = 1024}};

    write_own_cgroup("/slurmstepd.scope/job_7/step_0/user/task_0", "");
    machine_write("/proc/11/cgroup", "0::/slurmstepd.scope/job_7/step_batch/user/task_0\n");
    write_charge("/sys/fs/cgroup/slurmstepd.scope/job_7", 20 * MIB, 100 * MIB);
    machine_process(&(struct fake_process){.pid = 20, .parent = 5});
    machine_write("/sys/fs/cgroup/slurmstepd.scope/job_7/cgroup.procs", "20\n");
    start(ranks, 2, (struct limits){0});
    assert_int_equal(heard.update.need.charge, 122 * MIB);
}

static void another_jobs_shared_memory_is_not_ours(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 1000, .file = 4, .pss = 1000},
                                   {.pid = 11, .anon = 1000, .file = 4, .pss = 1000}};

    machine_write("/proc/meminfo", "Shmem: 500 kB\n");
    write_own_cgroup("/job/task", "10\n11\n");
    machine_write("/proc/11/cgroup", "0::/job/task\n");
    start(ranks, 2, (struct limits){0});
    machine_write("/proc/meminfo", "Shmem: 900000 kB\n");
    write_charge(JOB, 10 * MIB, 8000 * KIB);
    change(&ranks[0], 1000, 8000);
    change(&ranks[1], 1000, 8000);
    pass();
    assert_int_equal(rank(0)->sample.pss, 5000 * KIB);
}

static void another_kill_is_not_the_killers(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 9000, .pss = 9000};

    write_cgroup_v2();
    start(&process, 1, (struct limits){0});
    machine_exit(&process, SIGKILL);
    pass();
    assert_int_equal(heard.incident.kind, INCIDENT_KILLED);
}

static void a_kill_during_a_confirmation_is_reported(void **state UNUSED)
{
    struct fake_process ranks[] = {{.pid = 10, .anon = 1000, .pss = 1000},
                                   {.pid = 11, .anon = 1000, .pss = 1000}};

    write_cgroup_v2();
    start(ranks, 2, (struct limits){0});
    pass();
    machine_exit(&ranks[0], SIGKILL);
    machine_stat(&ranks[0], "app", 0, 0);
    confirm();
    machine_exit(&ranks[0], SIGKILL);
    pass();
    assert_int_equal(heard.incidents, 1);
    assert_int_equal(heard.incident.kind, INCIDENT_KILLED);
}

static void cgroup_v1_wins_on_a_hybrid_system(void **state UNUSED)
{
    write_cgroup_v2();
    machine_write("/proc/self/mountinfo", "30 1 0:26 / /u rw - cgroup2 cgroup2 rw\n31 1 0:27 /box "
                                          "/m rw - cgroup cgroup rw,cpu,memory\n");
    machine_write("/proc/10/cgroup", "0::/job\n4:cpu,memory:/box/job\n");
    machine_write("/m/memory.limit_in_bytes", "9223372036854771712\n");
    machine_write("/m/job/memory.limit_in_bytes", "5000\n");
    machine_write("/m/job/memory.usage_in_bytes", "900\n");
    machine_write("/m/job/memory.stat",
                  "active_file 1\ntotal_active_file 100\ntotal_inactive_file 200\n");
    start(&(struct fake_process){.pid = 10, .anon = 9000, .pss = 9000}, 1, (struct limits){0});
    assert_int_equal(heard.update.cgroup.limit, 5000);
    assert_int_equal(heard.update.cgroup.used, 600);
}

static void a_restless_day_stays_within_the_allowance(void **state UNUSED)
{
    struct fake_process process = {.pid = 10, .anon = 1000, .pss = 1000};

    start(&process, 1, (struct limits){0});
    for (int i = 0; i < 2000; i++) {
        change(&process, 100000 + i % 7 * 50000, 0);
        now += 43100;
        pass();
        assert_in_range(rank(0)->series.count, 0, rank(0)->series.capacity);
    }
    assert_in_range(heard.messages * 2900 + heard.bytes * 4, MIB, 2 * MIB);
    /* A new peak still goes out at once. */
    change(&process, 430000, 0);
    now += 1000;
    pass();
    assert_int_equal(heard.update.tracks[0].statistics.pss.high, 430000 * KIB);
}

static void most_descriptors_are_left_to_the_daemon(void **state UNUSED)
{
    struct fake_process ranks[40];
    struct rlimit usual;

    for (int i = 0; i < 40; i++)
        ranks[i] = (struct fake_process){.pid = 10 + i, .anon = 1000, .pss = 1000};
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max});
    int before = dup(STDERR_FILENO);
    close(before);
    start(ranks, 40, (struct limits){0});
    change(&ranks[39], 5000, 0);
    pass();
    int after = dup(STDERR_FILENO);
    close(after);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_in_range(after - before, 1, 8);
    assert_int_equal(rank(39)->sample.pss, 5000 * KIB);
}

static void thinning_keeps_the_extremes(void **state UNUSED)
{
    struct series series;
    int64_t high = 0;
    int64_t low = INT64_MAX;

    start(NULL, 0, (struct limits){0});
    series = series_start(false, 20000);
    for (int64_t i = 0; i < 10000; i++) {
        int64_t value = i == 1234 ? GIB : i == 4321 ? KIB : (100 + i % 2 * 50) * MIB;

        series_add(&series, &(struct point){i * 100, value, value, value, POINT_ESTIMATED});
    }
    for (size_t i = 0; i < series.count; i++) {
        high = max64(high, series.points[i].pss);
        low = min64(low, series.points[i].pss);
        assert_true(i == 0 || series.points[i - 1].time_ms < series.points[i].time_ms);
    }
    assert_in_range(series.count, 4, series.capacity);
    assert_true(series.thinned);
    assert_int_equal(high, GIB);
    assert_int_equal(low, KIB);
    assert_in_range(series.statistics.pss.mean, 124 * MIB, 126 * MIB);
    free(series.points);
}

#define watcher_test(name) cmocka_unit_test_setup_teardown(name, machine_setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        watcher_test(estimates_follow_sharing),
        watcher_test(a_spike_shows_through_the_high_water_mark),
        watcher_test(spikes_add_up_when_the_sampler_had_no_turn_for_long),
        watcher_test(the_interval_lengthens_at_rest_and_a_change_restores_it),
        watcher_test(a_peak_of_all_ranks_within_a_long_interval_is_the_nodes),
        watcher_test(ranks_that_peaked_in_turn_keep_the_interval),
        watcher_test(a_ranks_limit_holds_after_a_rest),
        watcher_test(a_nodes_limit_holds_after_a_rest),
        watcher_test(a_jobs_limit_holds_after_a_rest),
        watcher_test(only_a_near_limit_shortens_the_interval),
        watcher_test(a_full_cgroup_keeps_the_interval),
        watcher_test(only_a_true_reading_trips_a_limit),
        watcher_test(others_can_move_only_shared_memory_that_they_have_or_can_open),
        watcher_test(walks_wait_for_a_burst_of_mapping_but_not_for_ever),
        watcher_test(a_large_peak_is_walked_only_if_it_lasts),
        watcher_test(an_attach_between_walks_is_counted_once),
        watcher_test(memory_that_changes_ranks_between_walks_trips_no_limit),
        watcher_test(a_detach_during_a_pass_moves_the_estimate_once),
        watcher_test(an_unreadable_helper_makes_a_lower_bound_that_limits_use),
        watcher_test(a_wholly_unreadable_rank_still_has_a_limit),
        watcher_test(passing_processes_leave_a_rank_readable),
        watcher_test(a_rank_whose_forks_spoil_every_walk_is_still_read),
        watcher_test(a_helper_that_outlives_its_rank_does_not_hold_back_the_last_update),
        watcher_test(noise_in_the_counters_is_no_growth_spike_or_release),
        watcher_test(growth_that_the_noise_hides_trips_a_limit),
        watcher_test(later_kernels_counters_are_believed),
        watcher_test(cgroup_v2_tells_of_the_killer),
        watcher_test(a_cgroup_of_its_own_gives_the_need),
        watcher_test(kernel_memory_from_before_the_launch_is_not_the_jobs),
        watcher_test(swap_is_in_the_need_once_and_trips_a_limit),
        watcher_test(a_cgroups_swap_is_in_its_charge),
        watcher_test(shared_huge_pages_count_once_towards_a_limit),
        watcher_test(huge_pages_are_in_the_need_where_they_are_charged),
        watcher_test(a_fork_that_is_not_seen_takes_no_pss),
        watcher_test(a_fork_that_copies_raises_the_peak),
        watcher_test(a_fork_that_maps_and_unmaps_does_not),
        watcher_test(nor_does_one_that_maps_its_parents_files),
        watcher_test(a_stranger_spoils_a_cgroup_when_it_comes),
        watcher_test(slurms_cgroup_is_the_one_above_the_steps),
        watcher_test(so_it_is_for_ranks_of_two_steps),
        watcher_test(another_jobs_shared_memory_is_not_ours),
        watcher_test(another_kill_is_not_the_killers),
        watcher_test(a_kill_during_a_confirmation_is_reported),
        watcher_test(cgroup_v1_wins_on_a_hybrid_system),
        watcher_test(a_restless_day_stays_within_the_allowance),
        watcher_test(most_descriptors_are_left_to_the_daemon),
        watcher_test(thinning_keeps_the_extremes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
