/* An MPI rank that does nothing, and is measured while all the others do the same. */
#include <memprofile.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    memprofile_mark("idle");
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
