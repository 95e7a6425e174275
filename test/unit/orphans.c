/* Which of a made-up machine's processes belong to which rank. */
#include "machine.h"

#include "sampler/rank_list.h"

#define RANK(number) "HOME=/ PMIX_NAMESPACE=job OMPI_COMM_WORLD_RANK=" #number " PMIX_RANK=" #number

enum {
    SUBREAPER = 5,
    DAEMON = 6
};

static struct procfs fs;
static struct rank_list rank_list;

static void spawn(struct fake_process process, const char *environment)
{
    process.anon = process.pss = 1000;
    process.start = process.start ? process.start : 100;
    machine_process(&process);
    machine_environment(process.pid, environment);
}

static int setup(void **state)
{
    if (machine_setup(state) < 0)
        return -1;
    fs = (struct procfs){.root = machine_root};
    rank_list = (struct rank_list){.fs = &fs};
    spawn((struct fake_process){.pid = SUBREAPER, .parent = 1, .start = 1}, "");
    spawn((struct fake_process){.pid = DAEMON, .parent = SUBREAPER, .start = 2}, "");
    spawn((struct fake_process){.pid = 10, .parent = DAEMON}, RANK(0));
    spawn((struct fake_process){.pid = 11, .parent = DAEMON}, RANK(1));
    rank_list_enter(&rank_list, "job", 0, 10);
    rank_list_enter(&rank_list, "job", 1, 11);
    return 0;
}

static int teardown(void **state)
{
    rank_list_release(&rank_list);
    procfs_release(&fs);
    return machine_teardown(state);
}

/* Its rank, or UNKNOWN. A folder lists its files in any order, so it takes a look for each level.
 */
static int64_t rank_of(pid_t pid)
{
    for (int level = 0; level < 3; level++)
        rank_list_discover(&rank_list, true);
    const struct rank *rank = rank_list_owner(&rank_list, pid);
    return rank ? rank->number : UNKNOWN;
}

static void an_orphan_goes_by_its_variables(void **state UNUSED)
{
    spawn((struct fake_process){.pid = 20, .parent = 1}, "MORE=1 " RANK(1));
    spawn((struct fake_process){.pid = 21, .parent = SUBREAPER, .forked = true}, RANK(0));
    spawn((struct fake_process){.pid = 22, .parent = 20}, "");
    assert_int_equal(rank_of(20), 1);
    assert_int_equal(rank_of(21), 0);
    assert_int_equal(rank_of(22), 1);
}

static void without_them_it_goes_by_its_group(void **state UNUSED)
{
    spawn((struct fake_process){.pid = 20, .parent = 1, .group = 11}, "");
    spawn((struct fake_process){.pid = 21, .parent = 1, .group = 21}, "");
    spawn((struct fake_process){.pid = 22, .parent = 1, .group = 11}, RANK(7));
    assert_int_equal(rank_of(20), 1);
    assert_int_equal(rank_of(21), UNKNOWN);
    assert_int_equal(rank_of(22), UNKNOWN);
}

static void strangers_are_left_alone(void **state UNUSED)
{
    struct fake_process agent = {.pid = 22, .parent = 1, .start = 100};
    struct fake_process daemon = {.pid = 23, .parent = 1, .start = 100};

    spawn((struct fake_process){.pid = 20, .parent = 1, .start = 50}, RANK(0));
    spawn((struct fake_process){.pid = 21, .parent = 1},
          "PMIX_NAMESPACE=other OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0");
    spawn(agent, RANK(0));
    machine_stat(&agent, "memprofile-agen", 0, 0);
    spawn(daemon, RANK(0));
    machine_stat(&daemon, "orted", 0, 0);
    spawn((struct fake_process){.pid = 24, .parent = 23}, RANK(0));
    for (pid_t pid = 20; pid <= 24; pid++)
        assert_int_equal(rank_of(pid), UNKNOWN);
}

static void an_orphan_keeps_its_rank_running_and_an_epilog_does_not(void **state UNUSED)
{
    rank_list_count(&rank_list, rank_list.ranks[0]);
    rank_list_count(&rank_list, rank_list.ranks[1]);
    machine_remove("/proc/10");
    machine_remove("/proc/11");
    spawn((struct fake_process){.pid = 20, .parent = 1}, RANK(0));
    spawn((struct fake_process){.pid = 21, .parent = DAEMON}, RANK(1));
    rank_list_count(&rank_list, rank_list.ranks[0]);
    rank_list_count(&rank_list, rank_list.ranks[1]);
    assert_true(rank_is_running(rank_list.ranks[0]));
    assert_true(rank_has_ended(rank_list.ranks[1]));
}

static void excluding_a_process_drops_its_descendants(void **state UNUSED)
{
    spawn((struct fake_process){.pid = 20, .parent = 10}, RANK(0));
    spawn((struct fake_process){.pid = 21, .parent = 20}, RANK(0));
    spawn((struct fake_process){.pid = 22, .parent = 21}, RANK(0));
    spawn((struct fake_process){.pid = 23, .parent = 10}, RANK(0));
    assert_int_equal(rank_of(22), 0);
    rank_list_exclude(&rank_list, 20);
    assert_int_equal(rank_of(20), UNKNOWN);
    assert_int_equal(rank_of(22), UNKNOWN);
    assert_int_equal(rank_of(23), 0);
    /* It may become a rank itself. */
    rank_list_enter(&rank_list, "inner", 5, 20);
    assert_int_equal(rank_of(22), 5);
}

static void a_helper_that_a_rank_is_starting_is_not_the_ranks(void **state UNUSED)
{
    static const char *const names[] = {"memprofile-gpu", "memprofile-agen"};

    for (int i = 0; i < 2; i++) {
        struct fake_process helper = {.pid = 20 + i, .parent = 10, .start = 100};

        spawn(helper, RANK(0));
        machine_stat(&helper, names[i], 0x40, 0);
        assert_int_equal(rank_of(helper.pid), UNKNOWN);
    }
}

#define orphan_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        orphan_test(an_orphan_goes_by_its_variables),
        orphan_test(without_them_it_goes_by_its_group),
        orphan_test(strangers_are_left_alone),
        orphan_test(an_orphan_keeps_its_rank_running_and_an_epilog_does_not),
        orphan_test(excluding_a_process_drops_its_descendants),
        orphan_test(a_helper_that_a_rank_is_starting_is_not_the_ranks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
