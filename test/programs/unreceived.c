/* Rank 0 sends 40 MB in small messages that rank 1 takes only after the mark "piled". */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include <memprofile.h>

enum {
    MESSAGES = 20000,
    SIZE = 2000,
    OWN_SIZE = 16 << 20
};

static char *own_data(void)
{
    return memset(malloc(OWN_SIZE), 1, OWN_SIZE);
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *data = own_data();
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        MPI_Send(data, SIZE, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    memprofile_mark("piled");
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        MPI_Recv(data, SIZE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(data);
    return MPI_Finalize();
}
