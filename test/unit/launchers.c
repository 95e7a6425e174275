/* What the launchers' table makes of names, flags and environments. */
#include "unit.h"

#include "launchers/launch.h"
#include "launchers/program_name.h"
#include "record/record.h"

/* Words with spaces between, as a list that lasts until the next call. */
static char *const *split(const char *text)
{
    static char copy[1024];
    static char *words[64];
    size_t count = 0;

    snprintf(copy, sizeof copy, "%s", text);
    for (char *rest = copy; rest && *rest;)
        words[count++] = strsep(&rest, " ");
    words[count] = NULL;
    return words;
}

#define SRUN "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "

static void knows_ranks(void **state UNUSED)
{
    static const struct {
        const char *environment;
        const char *expected; /* STEP RANK/SIZE */
    } cases[] = {
        {"HOME=/ RANK=3 WORLD_SIZE=4", NULL},
        {"SLURM_JOB_ID=7 SLURM_PROCID=0", NULL},
        {"PMI_RANK=1234567890", NULL},
        {SRUN, "7.2 1/2"},
        {SRUN "PMI_RANK=1 PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.7.2", "7.2 1/2"},
        {SRUN "MEMPROFILE_OUTER_STEP=7.2/-1", NULL},
        {SRUN "MEMPROFILE_STEP=0", NULL},
        {SRUN "MEMPROFILE_STEP=4 MPI_LOCALRANKID=0 PMI_RANK=5 PMI_SIZE=8", "mpiexec.4 5/8"},
        {"MEMPROFILE_STEP=0 MEMPROFILE_STEP_SIZE=6 PMI_ID=5 PMI_SPAWNED=1",
         "mpiexec.0.spawned 5/6"},
        {SRUN "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=99", "99 3/4"},
        {"PMIX_RANK=3 PMIX_NAMESPACE=dvm@2", "dvm@2 3/-1"},
        {SRUN "PMI_RANK=6 FLUX_TASK_RANK=6 FLUX_JOB_SIZE=8 FLUX_JOB_ID=f2x", "flux.f2x 6/8"},
        {"PMI_RANK=2 PALS_RANKID=2 PALS_APID=ab-cd MEMPROFILE_STEP_SIZE=3", "pals.ab-cd 2/3"},
        {"ALPS_APP_PE=9 ALPS_APP_ID=55 MEMPROFILE_STEP_SIZE=-1", "alps.55 9/-1"},
        {"JSM_NAMESPACE_RANK=1 JSM_NAMESPACE_SIZE=6 MEMPROFILE_STEP=2", "jsrun.2 1/6"},
        {SRUN "MEMPROFILE_LAUNCH=3 TORCHELASTIC_RUN_ID=none TORCHELASTIC_RESTART_COUNT=0 RANK=7 "
              "WORLD_SIZE=8",
         "torchrun.3.0 7/8"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rank_identity rank;
        char found[160] = "none";

        if (launcher_of_rank(split(cases[i].environment), &rank))
            snprintf(found, sizeof found, "%s %d/%d", rank.step, rank.rank, rank.size);
        assert_string_equal(found, cases[i].expected ? cases[i].expected : "none");
    }
}

static void knows_commands(void **state UNUSED)
{
    static const struct {
        const char *name;
        bool is_script;
        const char *argument;
        int role; /* or -1 */
    } cases[] = {
        {"mpirun", true, "", ROLE_LAUNCH},
        {"mpirun.openmpi", false, "", ROLE_LAUNCH},
        {"mpirun.sh", true, "", -1},
        {"mpirun_job.sh", true, "", -1},
        {"mpiexec_bench", false, "", -1},
        {"mpi", false, "", -1},
        {"srun.x", false, "", -1},
        {"salloc", false, "-N1", ROLE_ALLOCATE},
        {"flux", false, "run", ROLE_LAUNCH},
        {"flux", false, "batch", ROLE_SUBMIT},
        {"flux", false, "r", -1},
        {"flux", false, "", -1},
        {"ssh", false, "", ROLE_REMOTE_SHELL},
        {"sshd", false, "", -1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum command_role role;
        bool found =
            launcher_of_command(cases[i].name, cases[i].is_script, NULL, cases[i].argument, &role);

        assert_int_equal(found ? (int)role : -1, cases[i].role);
    }
}

static void passes_flags_on(void **state UNUSED)
{
    static const struct {
        const char *command;
        const char *settings; /* without MEMPROFILE_; NULL if it starts nothing */
    } cases[] = {
        {"/no/srun --comment text -lN 2 app --version", ""},
        {"/no/srun --unknown /bin/sh --version", ""},
        {"/no/srun --version", NULL},
        {"/no/mpiexec -genv A -n -hosts a,b -n 2 x -V : -np 3 y", "STEP_HOSTS=a,b STEP_SIZE=5 "},
        {"/no/mpiexec -n 2 x : y", "STEP_HOSTS= STEP_SIZE=-1 "},
        {"/no/aprun -N 2 -n 8 x", "STEP_HOSTS= STEP_SIZE=8 "},
        {"/no/flux run --help", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer settings = {0};
        struct buffer found = {0};
        struct launch launch;

        assert_true(launch_of_command(&launch, split(cases[i].command)));
        assert_int_equal(launch_starts_anything(&launch), cases[i].settings != NULL);
        launch.environment = NULL;
        launch_prepare(&launch, 0, &settings);
        for (size_t at = 0; at < settings.length; at += strlen(settings.data + at) + 1)
            buffer_printf(&found, "%s ", settings.data + at + strlen("MEMPROFILE_"));
        if (cases[i].settings)
            assert_string_equal(buffer_text(&found), cases[i].settings);
        buffer_release(&settings);
        buffer_release(&found);
    }
}

static int64_t reserved_mib(struct record *record, const char *host, const char *alias,
                            const char *job)
{
    struct node node = {(int32_t)record->node_count, host, .reserved_bytes = UNKNOWN,
                        .scheduler_job = job, .scheduler_host = alias};

    assert_int_equal(record_add(record, &(struct entry){ENTRY_NODE, .node = node}, NULL), 0);
    return record->nodes[node.id]->reserved_bytes / MIB;
}

static void knows_reservations(void **state UNUSED)
{
    char answer[] =
        "JobId=6 ArrayJobId=7 ArrayTaskId=1 JobName=x HetJobId=7\n"
        "     Nodes=n9 CPU_IDs=0 Mem=1 GRES=\n\n"
        "JobId=7 HetJobId=7 HetJobOffset=0 JobName=my JobState=X\n"
        "   Priority=1 Nice=0 Account=lab QOS=(null)\n"
        "   JobState=RUNNING Reason=None Dependency=(null)\n"
        "   Partition=all AllocNode:Sid=head:0\n"
        "   NumNodes=3 NumCPUs=9 NumTasks=9\n"
        "     Nodes=n[1-2] CPU_IDs=0-3 Mem=1200 GRES=gpu:a:2(IDX:0,2),gpu:1(IDX:3),x:4\n"
        "     Nodes=n3 CPU_IDs=0 Mem=0 GRES=\n"
        "   Comment=a Nodes=n4 Mem=4\n\n"
        "JobId=8 HetJobId=7 HetJobOffset=1 JobName=other\n"
        "   NumNodes=1 NumCPUs=1 NumTasks=1\n"
        "     Nodes=n2 CPU_IDs=4 Mem=50 GRES=\n";
    struct record record = {.run.format_version = 1};
    struct entry entry = {.kind = ENTRY_SCHEDULER};
    struct scheduler_verdict *verdict = &entry.scheduler;

    assert_int_equal(reserved_mib(&record, "n1.site", NULL, "7"), 0);
    assert_true(launcher_scheduler()->read_job(answer, "7", &record.arena, verdict));
    assert_string_equal(verdict->job_name, "my JobState=X");
    assert_string_equal(verdict->state, "RUNNING");
    assert_string_equal(verdict->account, "lab");
    assert_string_equal(verdict->partition, "all");
    assert_int_equal(verdict->cpus, 10);
    assert_int_equal(verdict->reservation_count, 4);
    assert_int_equal(verdict->reservations[0].gpus, 3);
    assert_int_equal(record_add(&record, &entry, NULL), 0);
    assert_int_equal(record.nodes[0]->reserved_bytes, 1200 * MIB);
    assert_int_equal(reserved_mib(&record, "n2", "n1", NULL), 1250);
    assert_int_equal(reserved_mib(&record, "ip-10", "n1", "7"), 1200);
    assert_int_equal(reserved_mib(&record, "n1", NULL, "9"), 0);
    assert_int_equal(reserved_mib(&record, "n3", NULL, "7"), 0);
    free(verdict->reservations);
    record_release(&record);
}

static void names_programs(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"/opt/bin/lmp -in melt", "lmp"},
        {"/bin/sh -eu ./run.sh input", "run.sh"},
        {"bash -c ./app", "bash"},
        {"bash -o pipefail run.sh", "bash"},
        {"python3.11 -u src/train.py --epochs 3", "train.py"},
        {"python -m package.main", "package.main"},
        {"python -", "python"},
        {"python3", "python3"},
        {"/usr/bin/env A=b python3 /home/u/fit", "fit"},
        {"/opt/bin/memprofile exec --contact /a/run-1 -- ./static x", "static"},
        {"memprofile exec --contact=/a/run-1 perl x.pl", "x.pl"},
        {"memprofile exec --", "memprofile"},
        {"memprofile load 64 1", "memprofile"},
        {"memprofile", "memprofile"},
        {"shuffle data", "shuffle"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(program_name(split(cases[i][0])), cases[i][1]);
    assert_null(program_name(split("")));
}

#define POLLS "JobAcctGatherType       = jobacct_gather/linux\nJobAcctGatherParams     = "

static void knows_what_slurm_enforces(void **state)
{
    static const char *const cases[][2] = {
        {POLLS "OverMemoryKill\n", "rss"},
        {POLLS "NoShared,overmemorykill", "rss"},
        {POLLS "UsePss,OverMemoryKill\n", "pss"},
        {POLLS "NoOverMemoryKill\n", "none"},
        {POLLS "(null)\nComment = OverMemoryKill\nTaskPluginParam = cgroup\n", "none"},
        {POLLS "UsePss\nTaskPlugin = task/affinity,task/cgroup\nConstrainRAMSpace = yes\n",
         "cgroup"},
        {POLLS "UsePss\nTaskPlugin = task/cgroup\nConstrainRAMSpace = no\n", "none"},
        {POLLS "OverMemoryKill\nTaskPlugin = task/cgroup\nConstrainRAMSpace = yes\n", "rss"},
        {"JobAcctGatherType = jobacct_gather/cgroup\nJobAcctGatherParams = OverMemoryKill\n",
         "cgroup"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(launcher_scheduler()->enforcement(cases[i][0]), cases[i][1]);
    assert_null(launcher_scheduler()->enforcement(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(knows_ranks),
                                       cmocka_unit_test(knows_commands),
                                       cmocka_unit_test(passes_flags_on),
                                       cmocka_unit_test(knows_reservations),
                                       cmocka_unit_test(knows_what_slurm_enforces),
                                       cmocka_unit_test(names_programs)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
