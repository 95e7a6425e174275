/* An MPI job with a known footprint, for the tests and the demo.
 *
 *   --private MIB    memory of each rank's own
 *   --per-rank MIB   that much more for each rank after the first
 *   --window MIB     one MPI shared window on each host, touched by all its ranks
 *   --spawn N        start N more ranks with MPI_Comm_spawn, with the same flags
 *   --secret         forbid others to read this rank's memory, as a setuid program does
 *   --ready FOLDER   once the memory is held, make the file FOLDER/RANK or FOLDER/spawned-RANK
 *   --seconds N      hold it for so long, instead of two minutes
 *   --until FILE     end sooner, when this file exists
 */
#include <getopt.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    POLL_US = 50000
};

struct plan {
    long private_mib;
    long per_rank_mib;
    long window_mib;
    long seconds;
    int spawn;
    bool secret;
    const char *ready;
    const char *until;
};

static _Noreturn void die(const char *what)
{
    perror(what);
    exit(1);
}

static struct plan read_plan(int argc, char **argv)
{
    static const struct option options[] = {
        {"private", required_argument, NULL, 'p'},
        {"per-rank", required_argument, NULL, 'k'},
        {"window", required_argument, NULL, 'w'},
        {"spawn", required_argument, NULL, 's'},
        {"secret", no_argument, NULL, 'x'},
        {"ready", required_argument, NULL, 'r'},
        {"until", required_argument, NULL, 'u'},
        {"seconds", required_argument, NULL, 't'},
        {0},
    };
    struct plan plan = {.seconds = 120};

    for (int flag; (flag = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (flag == 'p')
            plan.private_mib = strtol(optarg, NULL, 10);
        else if (flag == 'k')
            plan.per_rank_mib = strtol(optarg, NULL, 10);
        else if (flag == 'w')
            plan.window_mib = strtol(optarg, NULL, 10);
        else if (flag == 't')
            plan.seconds = strtol(optarg, NULL, 10);
        else if (flag == 's')
            plan.spawn = (int)strtol(optarg, NULL, 10);
        else if (flag == 'x')
            plan.secret = true;
        else if (flag == 'r')
            plan.ready = optarg;
        else if (flag == 'u')
            plan.until = optarg;
        else
            exit(2);
    }
    return plan;
}

static void hold_private(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        die("mmap");
    memset(memory, 1, size);
}

static MPI_Win hold_window(MPI_Aint size)
{
    MPI_Comm host;
    MPI_Win window;
    void *memory;
    int rank;
    int unit;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank);
    MPI_Win_allocate_shared(rank == 0 ? size : 0, 1, MPI_INFO_NULL, host, &memory, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &memory);
    memset(memory, 1, (size_t)size);
    MPI_Comm_free(&host);
    return window;
}

static void announce(const char *folder, bool spawned, int rank)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/%s%d", folder, spawned ? "spawned-" : "", rank);
    FILE *file = fopen(path, "w");
    if (!file || fclose(file) != 0)
        die(path);
}

int main(int argc, char **argv)
{
    struct plan plan = read_plan(argc, argv);
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm relatives;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&relatives);
    bool spawned = relatives != MPI_COMM_NULL;
    if (plan.spawn > 0 && !spawned)
        MPI_Comm_spawn(argv[0], argv + 1, plan.spawn, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &relatives,
                       MPI_ERRCODES_IGNORE);

    long own_mib = plan.private_mib + rank * plan.per_rank_mib;
    if (own_mib > 0)
        hold_private((size_t)own_mib * MIB);
    if (plan.window_mib > 0)
        window = hold_window(plan.window_mib * MIB);
    MPI_Barrier(MPI_COMM_WORLD);
    if (plan.secret && prctl(PR_SET_DUMPABLE, 0) < 0)
        die("prctl");
    if (plan.ready)
        announce(plan.ready, spawned, rank);

    double end = MPI_Wtime() + (double)plan.seconds;
    while (MPI_Wtime() < end && !(plan.until && access(plan.until, F_OK) == 0))
        usleep(POLL_US);

    if (window != MPI_WIN_NULL)
        MPI_Win_free(&window);
    if (relatives != MPI_COMM_NULL)
        MPI_Comm_disconnect(&relatives);
    MPI_Finalize();
    return 0;
}
