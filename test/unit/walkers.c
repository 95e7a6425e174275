/* Snapshots of real processes that are large enough to be walked on threads. */
#include "unit.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/sampler.h"
#include "sampler/snapshot/reading.h"

enum {
    RANKS = 5
};

static pid_t pids[RANKS];
static cpu_set_t allowed;
static bool last_has_fork;

/* The first is too small for a thread. */
static int64_t size_of(int rank)
{
    return rank == 0 ? MIB : (32 + 8 * rank) * MIB;
}

static void wait_for_signal(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigwait(&one, &number);
}

/* At each SIGUSR1 it makes a fork or ends it, and then answers with SIGUSR2. */
static _Noreturn void be_rank(int rank, int ready)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (mmap(NULL, (size_t)size_of(rank), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        _exit(1);
    close(ready);
    for (pid_t child = 0;; kill(getppid(), SIGUSR2)) {
        wait_for_signal(SIGUSR1);
        if (child > 0) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            child = 0;
        } else if ((child = fork()) == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            for (;;)
                pause();
        }
    }
}

static int start_ranks(void **state UNUSED)
{
    int ends[2];
    char byte;

    if (pipe(ends) < 0)
        return -1;
    for (int rank = 0; rank < RANKS; rank++) {
        if ((pids[rank] = fork()) == 0) {
            char number[16];
            char ready[16];

            snprintf(number, sizeof number, "%d", rank);
            snprintf(ready, sizeof ready, "%d", ends[1]);
            execl("/proc/self/exe", "rank", number, ready, NULL);
            _exit(1);
        }
    }
    close(ends[1]);
    ssize_t got = read(ends[0], &byte, 1);
    close(ends[0]);
    return got == 0 ? sched_getaffinity(0, sizeof allowed, &allowed) : -1;
}

static int end_ranks(void **state UNUSED)
{
    for (int rank = 0; rank < RANKS; rank++)
        if (pids[rank] > 0 && kill(pids[rank], SIGKILL) == 0)
            waitpid(pids[rank], NULL, 0);
    return 0;
}

static int64_t kernel_figure(pid_t pid, const char *file, const char *key)
{
    struct procfs fs = {0};
    int64_t value = procfs_value(procfs_read(&fs, "/proc/%d/%s", pid, file), key);

    procfs_release(&fs);
    return value;
}

static int count_arenas(void)
{
    char *text = NULL;
    size_t length;
    int count = 0;
    FILE *stream = open_memstream(&text, &length);

    malloc_info(0, stream);
    fclose(stream);
    for (const char *at = text; (at = strstr(at, "<heap nr")); at++)
        count++;
    free(text);
    return count;
}

/* Check a snapshot's figures, and return whether it used threads. */
static bool take_snapshot(pid_t daemon)
{
    struct sampler *sampler = sampler_create(&(struct local_node_setup){.daemon = daemon});
    struct local_node *local = sampler_node(sampler);
    struct arena arena = {0};
    struct reading reading;

    for (int rank = 0; rank < RANKS; rank++)
        assert_non_null(rank_list_enter(&local->rank_list, "job", rank, pids[rank]));
    assert_int_equal(reading_take(local, &(struct reading_request){0}, &arena, &reading), 0);
    assert_int_equal(reading.rank_count, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        const struct usage *usage = &reading.ranks[rank];
        int64_t anon = kernel_figure(pids[rank], "smaps_rollup", "Anonymous:") * KIB;

        assert_int_equal(usage->pid, pids[rank]);
        assert_int_equal(usage->state, PROCESS_READ);
        assert_int_equal(usage->processes, rank == RANKS - 1 && last_has_fork ? 2 : 1);
        assert_true(anon >= size_of(rank));
        assert_in_range(usage->memory.pss_anon, anon - MIB, anon + MIB);
        assert_true(local->rank_list.ranks[rank]->tree.members[0].walk_pss > 0);
    }
    bool used_threads = local->walkers_cpu_us > 0;
    arena_release(&arena);
    sampler_destroy(sampler);
    return used_threads;
}

static void leaves_no_arena(void **state UNUSED)
{
    int before = count_arenas();

    assert_int_equal(take_snapshot(getpid()), CPU_COUNT(&allowed) > 1);
    assert_int_equal(count_arenas(), before);
}

static void a_daemon_keeps_to_its_cpu_and_an_agent_uses_the_ranks(void **state UNUSED)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_false(take_snapshot(getpid()));
    assert_int_equal(take_snapshot(0), CPU_COUNT(&allowed) > 1);
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

static bool refuses_threads;
static int threads_before_change; /* the last rank then forks, or its fork ends */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *context)
{
    sigset_t blocked;

    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    assert_true(sigismember(&blocked, SIGCHLD) && sigismember(&blocked, SIGTERM));
    if (threads_before_change > 0 && --threads_before_change == 0) {
        kill(pids[RANKS - 1], SIGUSR1);
        wait_for_signal(SIGUSR2);
        last_has_fork = !last_has_fork;
    }
    return refuses_threads ? EAGAIN : __real_pthread_create(thread, attributes, run, context);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void reads_all_when_no_thread_can_be_made(void **state UNUSED)
{
    refuses_threads = true;
    assert_false(take_snapshot(getpid()));
    refuses_threads = false;
}

/* Each comes after the rank was counted, and before its walk. One CPU makes no threads. */
static void walks_again_after_a_fork_and_after_an_exit(void **state UNUSED)
{
    for (int change = 0; change < 2; change++) {
        threads_before_change = RANKS - 1;
        take_snapshot(getpid());
        assert_int_equal(last_has_fork, change == 0 && CPU_COUNT(&allowed) > 1);
    }
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_no_arena),
        cmocka_unit_test(a_daemon_keeps_to_its_cpu_and_an_agent_uses_the_ranks),
        cmocka_unit_test(reads_all_when_no_thread_can_be_made),
        cmocka_unit_test(walks_again_after_a_fork_and_after_an_exit),
    };

    if (count == 3)
        be_rank((int)procfs_number(words[1]), (int)procfs_number(words[2]));
    return cmocka_run_group_tests(tests, start_ranks, end_ranks);
}
