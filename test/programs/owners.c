/* Two ranks. 8 MiB of messages pile up unreceived in rank 0, and a callback from MPI keeps 8 MiB
 * in each rank, when they reach a mark. */
#include <memprofile.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEPT = 8 << 20,
    MESSAGE = 2048,
    MESSAGES = 4096
};

char *volatile held;

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is MPI's */
static void remember(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    held = malloc(KEPT);
    memset(held, 1, KEPT);
}

int main(int argc, char **argv)
{
    static char message[MESSAGE];
    MPI_Op operation;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(remember, 1, &operation);
    MPI_Reduce_local(message, message + 1, 1, MPI_CHAR, operation);
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        MPI_Send(message, MESSAGE, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    memprofile_mark("piled up");
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        MPI_Recv(message, MESSAGE, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
