/* laws SIZE: a rank whose sites have known laws. In KiB, with R ranks:
 *
 *     make_mesh     1024 SIZE / R
 *     read_table    128 SIZE
 *     open_peers    2048 (R - 1)
 *     factor        8 SIZE^2 / R, in a phase of its own
 *     solve         24576 / R, in the next
 *
 * Each phase has a mark, so that it is read however loaded the machine is. */
#include <memprofile.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void *filled(void *block, size_t kib)
{
    if (!block)
        exit(1);
    return memset(block, 1, kib << 10);
}

static void *make_mesh(size_t kib)
{
    return filled(malloc(kib << 10), kib);
}

static void *read_table(size_t kib)
{
    return filled(malloc(kib << 10), kib);
}

static void *open_peers(size_t kib)
{
    return filled(malloc((kib << 10) + 1), kib);
}

static void *factor(size_t kib)
{
    return filled(malloc(kib << 10), kib);
}

static void *solve(size_t kib)
{
    return filled(malloc(kib << 10), kib);
}

static void hold(void *block, const char *phase)
{
    MPI_Barrier(MPI_COMM_WORLD);
    memprofile_mark(phase);
    MPI_Barrier(MPI_COMM_WORLD);
    free(block);
}

int main(int argc, char **argv)
{
    int count;

    if (argc != 2)
        return 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    size_t size = strtoul(argv[1], NULL, 10), ranks = (size_t)count;
    void *kept[] = {make_mesh(1024 * size / ranks), read_table(128 * size),
                    open_peers(2048 * (ranks - 1))};

    hold(factor(8 * size * size / ranks), "factor");
    hold(solve(24576 / ranks), "solve");
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        free(kept[i]);
    MPI_Finalize();
    return 0;
}
