/* Finding the ranks of a running job, on a made-up /proc. */
#include "machine.h"

#include <unistd.h>

#include "agent/rank_search.h"
#include "record/wire.h"
#include "sampler/watch/watched.h"

#include "launchers/launch_key.h"

static struct procfs fs;
static struct target target;
static struct rank_search search;
static struct buffer told;
static struct arena kept;
static struct entry last[ENTRY_KINDS];
static int64_t budget_ppm = 10000;
static bool is_from_outside;

static void on_message(void *context UNUSED, const void *message, size_t length)
{
    struct entry entry;

    assert_int_equal(wire_decode(message, length, &kept, &entry, NULL), 0);
    last[entry.kind] = entry;
    if (entry.kind == ENTRY_STEP)
        buffer_printf(&told, "%s/%d/%s ", entry.step.name, entry.step.size, entry.step.command);
}

/* In `variables`, and in `command` unless it is a daemon's title, spaces separate words. */
static void start(int pid, int parent, const char *name, const char *command, const char *variables)
{
    struct fake_process process = {pid, parent, .anon = 1024, .pss = 1024, .start = pid};
    char path[2][PATH_MAX];

    machine_stat(&process, name, 0, 0);
    machine_memory(&process);
    machine_environment(pid, command);
    snprintf(path[0], PATH_MAX, "%s%s", machine_root, machine_file(pid, "environ"));
    snprintf(path[1], PATH_MAX, "%s%s", machine_root, machine_file(pid, "cmdline"));
    assert_int_equal(rename(path[0], path[1]), 0);
    if (strchr(command, '['))
        machine_write(machine_file(pid, "cmdline"), "%s", command);
    if (variables)
        machine_environment(pid, variables);
    machine_write("/proc/loadavg", "0 0 0 1/1 %d\n", pid);
}

static void start_task(int pid, const char *step, const char *name, const char *more)
{
    char text[256];

    snprintf(text, sizeof text, "slurmstepd: [%s]", step);
    start(pid - 1, 1, "slurmstepd", text, NULL);
    snprintf(text, sizeof text, "SLURM_JOB_ID=%d SLURM_TASK_PID=%d SLURM_PROCID=0 %s",
             (int)strtol(step, NULL, 10), pid, more);
    start(pid, pid - 1, name, name, text);
}

/* The sampler keeps files open, and would go on reading one that was only removed. */
static void end(int pid)
{
    machine_exit(&(struct fake_process){pid, .start = pid}, 0);
    machine_remove(machine_file(pid, ""));
}

static void attach(const char *word)
{
    struct local_node_setup setup = {
        .root = machine_root,
        .policy = {.message_allowance = 8, .descriptor_divisor = 3, .is_visitor = true},
        .sampling = {.watch = true, .interval_ms = 100, .cpu_budget_ppm = budget_ppm},
        .send = on_message};

    fs = (struct procfs){.root = machine_root};
    assert_int_equal(target_open(&target, word, &fs, "n1.site", NULL), 0);
    target.is_from_outside = is_from_outside;
    struct sampler *sampler = sampler_create(&setup);
    search = (struct rank_search){&target, sampler_node(sampler), .sampler = sampler};
    rank_search_begin(&search);
}

static void detach(void)
{
    sampler_destroy(search.sampler);
    free(search.unsettled);
    process_words_release(&target.environment);
    process_words_release(&target.arguments);
    procfs_release(&fs);
    buffer_release(&told);
    told = (struct buffer){0};
    arena_release(&kept);
    kept = (struct arena){0};
}

/* As "STEP:RANK=PID+PID". */
static void assert_ranks(const char *expected)
{
    const struct rank_list *rank_list = &sampler_node(search.sampler)->rank_list;
    struct buffer text = {0};

    sampler_flush(search.sampler);
    for (pid_t pid = 0; pid < 100; pid++) {
        const struct rank *rank = rank_list_owner(rank_list, pid);

        if (rank && rank->pid == pid)
            buffer_printf(&text, "%s%s:%d=%d", text.length ? " " : "", rank->step, rank->number,
                          pid);
        else if (rank)
            buffer_printf(&text, "+%d", pid);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_release(&text);
}

#define SCRIPT "SLURM_JOB_ID=7 SLURM_TASK_PID=11 SLURM_PROCID=0 "
#define STEP_0 "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 "

static void a_job_is_its_script_and_steps_and_nothing_of_ours(void **state UNUSED)
{
    start_task(11, "7.batch", "job.sh", "SLURMD_NODENAME=alias SLURM_STEP_ID=9");
    start(12, 11, "srun", "srun app", SCRIPT "SLURM_STEP_ID=9");
    start(13, 11, "memprofile", "memprofile attach --job 7", SCRIPT);
    start_task(21, "7.0", "app", STEP_0 "SLURMD_NODENAME=alias");
    start(22, 21, "helper", "helper", "SLURM_JOB_ID=7 SLURM_TASK_PID=21 SLURM_PROCID=0 " STEP_0);
    start(23, 20, "epilog", "epilog", "SLURM_JOB_ID=7 SLURM_TASK_PID=19 SLURM_PROCID=1 " STEP_0);
    start(24, 1, "memprofile-agen", "agent", "SLURM_JOB_ID=7 SLURM_PROCID=0 " STEP_0);
    start_task(31, "7.1", "memprofile-agen", "SLURM_STEP_ID=1");
    start_task(41, "70.0", "other", STEP_0);
    start_task(51, "7.extern", "sleep", "");
    start(60, 1, "bash", "bash", "SLURM_JOB_ID=7");
    attach("job:7");
    assert_ranks("command:0=11+12 7.0:0=21+22");
    assert_non_null(strstr(told.data, "command/1/job.sh "));
    assert_non_null(strstr(told.data, "7.0/4/app "));
    assert_string_equal(last[ENTRY_NODE].node.scheduler_job, "7");
    assert_string_equal(last[ENTRY_NODE].node.scheduler_host, "alias");
    assert_int_equal(last[ENTRY_NODE].node.daemon_pid, 20);

    end(21), end(22);
    start_task(71, "7.2", "later", "SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=1");
    rank_search_continue(&search, false);
    assert_ranks("command:0=11+12 7.2:0=71");
    assert_false(rank_search_is_over(&search));
    end(11), end(12), end(71);
    assert_ranks("");
    assert_true(rank_search_is_over(&search));
    detach();
}

static void a_launcher_in_a_script_is_the_daemon_of_its_ranks(void **state UNUSED)
{
    start_task(11, "7.batch", "job.sh", "");
    start(12, 11, "mpirun", "mpirun app", SCRIPT);
    start(13, 12, "app", "app", SCRIPT "OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=55");
    start(14, 12, "app", "app", SCRIPT "OMPI_COMM_WORLD_RANK=1 PMIX_NAMESPACE=55");
    start_task(21, "7.0", "orted", STEP_0);
    start(22, 21, "app", "app", "OMPI_COMM_WORLD_RANK=2 PMIX_NAMESPACE=55");
    attach("job:7");
    assert_ranks("command:0=11 55:0=13 55:1=14 55:2=22");
    assert_string_not_equal(last[ENTRY_NODE].node.daemon_name, "slurmstepd");
    detach();
}

static void from_outside_daemons_and_probes_count_with_the_script(void **state UNUSED)
{
    start_task(21, "7.0", "orted", STEP_0);
    start(22, 21, "app", "app", "OMPI_COMM_WORLD_RANK=2 PMIX_NAMESPACE=55");
    for (pid_t pid = 21; pid <= 22; pid++)
        machine_write(machine_file(pid, "status"), "Uid:\t%u\nVmRSS:\t1024 kB\n", getuid());
    is_from_outside = true;
    attach("job:7");
    is_from_outside = false;
    start_task(31, "7.1", "memprofile-agen", "SLURM_STEP_ID=1");
    machine_write(machine_file(31, "status"), "Uid:\t%u\nVmRSS:\t1024 kB\n", getuid());
    rank_search_continue(&search, false);
    FOR_EACH_RANK (rank, &search.local->rank_list)
        assert_string_equal(rank->step, rank->pid == 22 ? "55" : STEP_COMMAND);
    assert_int_equal(search.local->rank_list.count, 3);
    assert_null(strstr(told.data, "orted"));
    detach();
}

static void a_task_with_a_hidden_environment_is_still_counted(void **state UNUSED)
{
    start(20, 1, "slurmstepd", "slurmstepd: [7.0]", NULL);
    start(21, 20, "app", "app", NULL);
    attach("job:7");
    assert_ranks("n1.pid21:0=21");
    detach();
}

static void two_launches_on_a_host_are_told_apart(void **state UNUSED)
{
    static const char *const commands[][4] = {
        {"hydra_pmi_proxy", "p --control-port h:41 -x", "p --control-port h:411 -x",
         "ssh n1 \"p\" --control-port h:41"},
        {"orted", "orted -mca orte_hnp_uri 5.0;tcp://a:1", "orted -mca orte_hnp_uri 5.0;tcp://b:1",
         "ssh n1 orted -mca orte_hnp_uri \"5.0;tcp://a:1\""},
        {"prted", "prted --prtemca ess_base_nspace r-h-1@0", "prted ess_base_nspace r-h-12@0",
         "ssh n1 prted --prtemca ess_base_nspace \"r-h-1@0\""}};
    char word[32];

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct procfs head = {.root = machine_root};

        start(5, 1, "mpiexec", "mpiexec app", "");
        start(6, 5, "ssh", commands[i][3], "");
        start(10, 1, commands[i][0], commands[i][1], "");
        start(11, 10, "app", "app", "MPI_LOCALRANKID=0 PMI_RANK=3 PMI_SIZE=8");
        start(12, 10, "rsh", commands[i][3], "");
        start(20, 1, commands[i][0], commands[i][2], "");
        start(21, 20, "app", "app", "MPI_LOCALRANKID=0 PMI_RANK=4 PMI_SIZE=8");
        snprintf(word, sizeof word, "launch:%s", launch_key_find(&head, 5).text);
        procfs_release(&head);
        attach(word);
        assert_ranks("mpiexec:3=11");
        assert_int_equal(last[ENTRY_NODE].node.daemon_pid, 10);
        end(11);
        assert_ranks("");
        assert_false(rank_search_is_over(&search));
        end(10);
        assert_true(rank_search_is_over(&search));
        detach();
    }
}

static void any_other_process_is_its_tree(void **state UNUSED)
{
    struct error error;

    start(10, 1, "python", "python pool.py", "");
    start(11, 10, "python", "python pool.py", "");
    start(20, 1, "other", "other", "");
    machine_memory(&(struct fake_process){10, 1, .anon = 1024, .pss = 1024, .hwm = 102400});
    machine_memory(&(struct fake_process){11, 10, .anon = 1024, .pss = 1024, .hwm = 51200});
    attach("pid:10");
    assert_ranks("command:0=10+11");
    const struct update *update = &last[ENTRY_UPDATE].update;
    const struct track *track = &update->tracks[update->track_count - 1];
    assert_int_equal(track->earlier_hwm, 150 * MIB);
    assert_int_equal(track->statistics.pss.high, 2 * MIB);
    assert_null(last[ENTRY_NODE].node.daemon_name);
    sampler_obey(search.sampler, &(struct order){.kind = ORDER_READ});
    assert_int_equal(last[ENTRY_READING].reading.ranks[0].memory.hwm, 150 * MIB);
    struct target none;
    assert_int_equal(target_open(&none, "pid:99", &fs, "n1", &error), -1);
    assert_string_equal(error.text, "there is no process 99");
    assert_int_equal(target_open(&none, "job:", &fs, "n1", &error), -1);
    detach();
}

static const struct track *last_track(void)
{
    sampler_flush(search.sampler);
    return &last[ENTRY_UPDATE].update.tracks[last[ENTRY_UPDATE].update.track_count - 1];
}

static void a_launcher_that_starts_in_a_tree_makes_it_a_lower_bound(void **state UNUSED)
{
    start(10, 1, "job.sh", "job.sh", "");
    attach("pid:10");
    start(11, 10, "sleep", "sleep 1", "");
    start(12, 1, "srun", "srun other", "");
    start(13, 10, "srun", "srun /lib/memprofile-agent probe job:7", "");
    rank_search_continue(&search, false);
    assert_null(last_track()->problem);
    start(14, 10, "srun", "srun app", "");
    rank_search_continue(&search, false);
    assert_non_null(last_track()->problem);
    assert_contains(last_track()->problem, "started a launcher");
    detach();
}

/* A made-up process is as old as the machine, so the segment is older than any rank. */
static int64_t unmapped_in_step(const char *variables, int64_t started_unix_s)
{
    char text[128];

    snprintf(text, sizeof text, STEP_0 "%s=%lld", variables, (long long)started_unix_s);
    start_task(21, "7.0", "app", text);
    machine_write("/proc/meminfo", "Shmem: 900000 kB\n");
    machine_write("/proc/sysvipc/shm",
                  "key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss\n"
                  "0 5 600 67108864 98 98 0 %u 0 0 0 0 0 2000 67108864 0\n",
                  geteuid());
    attach("job:7");
    sampler_obey(search.sampler, &(struct order){.kind = ORDER_READ});
    int64_t bytes = last[ENTRY_READING].reading.need.unmapped_shared;
    detach();
    return bytes;
}

static void shared_memory_of_an_earlier_step_is_the_jobs(void **state UNUSED)
{
    assert_int_equal(unmapped_in_step("SLURM_JOB_START_TIME", 1000), 64 * MIB);
    assert_int_equal(unmapped_in_step("SLURM_JOB_START_TIME", 3000), 0);
    assert_int_equal(unmapped_in_step("NOT_TOLD", 3000), 64 * MIB);
}

static void first_walks_wait_for_the_budget(void **state UNUSED)
{
    start(10, 1, "app", "app", "");
    machine_memory(&(struct fake_process){10, 1, .anon = 10240, .shmem = 20480, .pss = 25600});
    budget_ppm = 0;
    attach("pid:10");
    budget_ppm = 10000;
    sampler_run(search.sampler);
    const struct update *update = &last[ENTRY_UPDATE].update;
    const struct statistics *first = &update->tracks[1].statistics;
    assert_int_equal(update->walks, 0);
    assert_int_equal(first->pss.high, 30 * MIB);
    assert_int_equal(first->peak_quality, POINT_ESTIMATED);
    assert_int_equal(update->tracks[0].statistics.peak_quality, POINT_ESTIMATED);

    /* It has not stirred, and is walked all the same. */
    struct local_node *local = sampler_node(search.sampler);
    const struct point *sample = &local->rank_list.ranks[0]->watched->sample;
    local->setup.sampling.cpu_budget_ppm = 1000000;
    usleep(2000);
    sampler_obey(search.sampler, &(struct order){.kind = ORDER_TALLY});
    assert_int_equal(sample->quality, POINT_MEASURED);
    assert_int_equal(sample->pss, 25 * MIB);
    detach();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(a_job_is_its_script_and_steps_and_nothing_of_ours),
        machine_test(a_launcher_in_a_script_is_the_daemon_of_its_ranks),
        machine_test(from_outside_daemons_and_probes_count_with_the_script),
        machine_test(a_task_with_a_hidden_environment_is_still_counted),
        machine_test(two_launches_on_a_host_are_told_apart),
        machine_test(any_other_process_is_its_tree),
        machine_test(a_launcher_that_starts_in_a_tree_makes_it_a_lower_bound),
        machine_test(shared_memory_of_an_earlier_step_is_the_jobs),
        machine_test(first_walks_wait_for_the_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
