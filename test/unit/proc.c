/* The traps of /proc, and a rank as a tree of processes. */
#include "machine.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/snapshot/reading.h"

static struct local_node local;
static struct arena arena;

static const struct usage *read_rank(const char *root, pid_t pid)
{
    struct reading reading;

    local = (struct local_node){.fs.root = root, .rank_list.fs = &local.fs};
    assert_non_null(rank_list_enter(&local.rank_list, "job", 0, pid));
    assert_int_equal(reading_take(&local, &(struct reading_request){0}, &arena, &reading), 0);
    assert_int_equal(reading.rank_count, 1);
    rank_list_release(&local.rank_list);
    procfs_release(&local.fs);
    return reading.ranks;
}

static void a_name_can_hold_anything(void **state UNUSED)
{
    struct procfs fs = {.root = machine_root};
    struct identity identity;

    machine_stat(&(struct fake_process){.pid = 7, .parent = 3, .start = 99}, "a) R 5\n(b", 0, 0);
    assert_int_equal(process_identify(&fs, 7, &identity), 0);
    assert_string_equal(identity.name, "a) R 5\n(b");
    assert_int_equal(identity.parent, 3);
    assert_int_equal(identity.start_ticks, 99);
    assert_int_equal(process_identify(&fs, 8, &identity), -1);
    assert_int_equal(errno, ESRCH);
    procfs_release(&fs);
}

static void only_the_pss_key_is_pss(void **state UNUSED)
{
    machine_process(&(struct fake_process){
        .pid = 7, .anon = 100, .file = 200, .pss = 100, .swap = 8, .swap_pss = 8, .hugetlb = 2048});
    const struct usage *usage = read_rank(machine_root, 7);
    assert_int_equal(usage->memory.pss, 100 * KIB);
    assert_int_equal(usage->memory.rss, 300 * KIB);
    assert_int_equal(usage->memory.swap, 8 * KIB);
    assert_int_equal(usage->memory.hugetlb, 2 * MIB);
}

static void smaps_stands_in_for_the_rollup(void **state UNUSED)
{
    machine_process(&(struct fake_process){.pid = 7, .anon = 300, .pss = 100});
    machine_remove("/proc/7/smaps_rollup");
    machine_write("/proc/7/smaps",
                  "1-2 r-xp 0 08:01 5 /a/%09000d Pss: 9 kB\nRss: 40 kB\nPss: 30 kB\nVmFlags: rd\n"
                  "2-3 rw-p 0 00:00 0\nRss: 12 kB\nPss: 12 kB\nSwapPss: 5 kB",
                  0);
    const struct usage *usage = read_rank(machine_root, 7);
    assert_int_equal(usage->memory.pss, 42 * KIB);
    assert_int_equal(usage->memory.pss_anon, UNKNOWN);
}

static void threads_outlive_their_leader(void **state UNUSED)
{
    machine_process(&(struct fake_process){.pid = 9, .anon = 200, .file = 100, .pss = 250});
    machine_exit(&(struct fake_process){.pid = 7}, 0);
    machine_write("/proc/7/status", "State:\tZ (zombie)\nThreads:\t2\n");
    machine_write("/proc/7/task/9/stat", "%s", "");
    assert_int_equal(read_rank(machine_root, 7)->memory.pss, 250 * KIB);
}

static void no_process_is_no_figure(void **state UNUSED)
{
    machine_exit(&(struct fake_process){.pid = 7}, 0);
    assert_int_equal(read_rank(machine_root, 7)->state, PROCESS_EXITED);
    assert_int_equal(read_rank(machine_root, 7)->memory.pss, UNKNOWN);
    assert_int_equal(read_rank(machine_root, 0)->state, PROCESS_NOT_STARTED);
    /* Still a copy of the daemon. */
    machine_process(&(struct fake_process){.pid = 8, .anon = 300, .pss = 100, .forked = true});
    assert_int_equal(read_rank(machine_root, 8)->state, PROCESS_NOT_STARTED);
}

static void descendants_count_after_pids_wrap(void **state UNUSED)
{
    machine_write("/proc/loadavg", "0.1 0.1 0.1 1/50 40\n");
    machine_process(&(struct fake_process){.pid = 900, .parent = 1, .file = 10, .pss = 1});
    machine_process(&(struct fake_process){.pid = 950, .parent = 900, .file = 20, .pss = 10});
    machine_process(&(struct fake_process){.pid = 30, .parent = 950, .file = 200, .pss = 100});
    machine_process(&(struct fake_process){.pid = 40, .parent = 1, .file = 2000, .pss = 1000});
    const struct usage *usage = read_rank(machine_root, 900);
    assert_int_equal(usage->processes, 3);
    assert_int_equal(usage->memory.pss, 111 * KIB);
}

static int wait_for_ever(void *unused UNUSED)
{
    return pause();
}

/* On the real kernel. */
static void a_shared_address_space_counts_once(void **state UNUSED)
{
    enum {
        SIZE = 64 << 20
    };
    static char stack[1 << 16];
    struct procfs fs = {0};
    struct walk alone;
    char *block = malloc(SIZE);

    assert_non_null(block);
    explicit_bzero(block, SIZE);
    pid_t child = clone(wait_for_ever, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    assert_true(child > 0);
    const struct usage *usage = read_rank(NULL, getpid());
    int walked = process_walk(&fs, getpid(), &alone);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    free(block);
    procfs_release(&fs);
    assert_int_equal(walked, 0);
    assert_int_equal(usage->processes, 2);
    assert_in_range(usage->memory.pss, SIZE, alone.pss + SIZE / 4);
}

static void a_sleeper_is_passed_over_until_it_runs(void **state UNUSED)
{
    struct procfs fs = {0};
    struct pulse pulse = {0};
    int talk[2];
    char byte = 0;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, talk), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        close(talk[0]);
        while (read(talk[1], &byte, 1) == 1)
            for (int64_t until = thread_cpu_us() + 1000; thread_cpu_us() < until;)
                continue;
        _exit(0);
    }
    int64_t deadline = now_ms() + 60000;
    while (!process_sleeps_on(&fs, child, &pulse)) {
        process_has_stirred(&fs, child, &pulse);
        assert_true(now_ms() < deadline);
    }
    assert_int_equal(write(talk[0], &byte, 1), 1);
    /* Only its having run may end this wait, and not the age of the last reading. */
    do {
        pulse.asleep_ms = now_ms() + 60000;
        assert_true(now_ms() < deadline);
    } while (process_sleeps_on(&fs, child, &pulse));
    close(talk[0]);
    close(talk[1]);
    waitpid(child, NULL, 0);
    assert_false(process_sleeps_on(&fs, child, &pulse));
    procfs_forget(&pulse.kept);
    procfs_release(&fs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(a_name_can_hold_anything),
        machine_test(only_the_pss_key_is_pss),
        machine_test(smaps_stands_in_for_the_rollup),
        machine_test(threads_outlive_their_leader),
        machine_test(no_process_is_no_figure),
        machine_test(descendants_count_after_pids_wrap),
        cmocka_unit_test(a_shared_address_space_counts_once),
        cmocka_unit_test(a_sleeper_is_passed_over_until_it_runs),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_release(&arena);
    return failures;
}
