/* Each rank holds 64 MiB, and leaks small blocks for five seconds. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile last;

static void leak(void)
{
    for (int i = 0; i < 300; i++)
        last = memset(malloc(5000), 1, 5000);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    last = memset(malloc(64 << 20), 1, 64 << 20);
    for (int step = 0; step < 50; step++) {
        leak();
        usleep(100000);
    }
    return MPI_Finalize();
}
