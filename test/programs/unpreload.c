/* Preloaded beside a sanitizer's runtime, this keeps it out of the programs that a launcher or
 * daemon starts. Open MPI 5's mpirun only becomes prterun, so it passes the runtime on. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void stop_here(void)
{
    char path[PATH_MAX] = "";

    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0 && strstr(strrchr(path, '/'), "rte"))
        unsetenv("LD_PRELOAD");
}
