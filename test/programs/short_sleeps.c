/* Preloaded into ranks that outnumber the cores. With mpi_yield_when_idle, Open MPI yields after
 * each poll that finds nothing, which costs hpcc more than its own work. Here a waiting rank sleeps
 * now and then instead. */
#include <sched.h>
#include <unistd.h>

int sched_yield(void)
{
    static _Thread_local unsigned calls;

    return ++calls % 256 ? 0 : usleep(50);
}
