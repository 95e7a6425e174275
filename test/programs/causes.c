/* causes NAME: use memory in the way that one finding describes, until the file "stop" exists. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    MOST_STEPS = 1000,
    NOTES = 20000,
    PIECE = 4096,
    PIECES = 24 * 1024
};

static void *volatile kept;

static int goes_on(int step)
{
    usleep(50000);
    return access("stop", F_OK) != 0 && step < MOST_STEPS;
}

static void rest(void)
{
    while (goes_on(0))
        continue;
}

static void leak(void)
{
    for (int step = 0; goes_on(step); step++)
        for (int i = 0; i < 64; i++)
            kept = memset(malloc(PIECE), 1, PIECE); /* LEAK */
}

/* One piece in 64 stays, so that the heap cannot shrink. */
static void free_most(void)
{
    static char *pieces[PIECES];

    for (int i = 0; i < PIECES; i++)
        pieces[i] = memset(malloc(PIECE), 1, PIECE);
    for (int i = 0; i < PIECES; i++)
        if (i % 64 != 63)
            free(pieces[i]);
    rest();
}

/* The fork writes to half of the table. */
static void copy_table(void)
{
    kept = memset(malloc((size_t)64 * MIB), 1, (size_t)64 * MIB); /* TABLE */
    if (fork() == 0)
        memset(kept, 2, (size_t)32 * MIB);
    rest();
}

static void ask_too_much(int gives_up)
{
    kept = memset(malloc((size_t)16 * MIB), 1, (size_t)16 * MIB);
    usleep(300000);
    kept = malloc((size_t)1 << 55); /* REFUSED */
    if (!kept && gives_up)
        _exit(3);
    rest();
}

static void receive_late(int rank)
{
    static char note[500];

    for (int i = 0; rank == 1 && i < NOTES; i++)
        MPI_Send(note, sizeof note, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    rest();
    for (int i = 0; rank == 0 && i < NOTES; i++)
        MPI_Recv(note, sizeof note, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void leak_windows(void)
{
    MPI_Win window;
    char *base;

    for (int step = 0, more = 1; more; step++) {
        MPI_Win_allocate_shared(MIB / 4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
        memset(base, 1, MIB / 4);
        more = goes_on(step);
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    const char *name = argv[1];
    int rank;

    if (strcmp(name, "leak") == 0) {
        leak();
    } else if (strcmp(name, "free") == 0) {
        free_most();
    } else if (strcmp(name, "fork") == 0) {
        copy_table();
    } else if (strcmp(name, "fail") == 0 || strcmp(name, "cope") == 0) {
        ask_too_much(*name == 'f');
    } else {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (strcmp(name, "late") == 0)
            receive_late(rank);
        else
            leak_windows();
        MPI_Finalize();
    }
    return 0;
}
