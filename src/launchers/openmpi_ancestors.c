#include "launchers/openmpi_ancestors.h"

#include <string.h>
#include <unistd.h>

#include "launchers/openmpi_inside.h"
#include "proc/process.h"

struct search {
    struct procfs fs;
    bool found;
};

static bool spot_our_thread(void *context, pid_t task)
{
    struct search *search = context;
    struct identity thread;

    search->found = process_identify(&search->fs, task, &thread) == 0 && thread.is_thread &&
                    strcmp(thread.name, WORKER_NAME) == 0;
    return !search->found;
}

bool openmpi_is_inside_profile(void)
{
    struct search search = {.found = openmpi_job_is_profiled()};
    struct identity ancestor = {.parent = getppid()};

    while (!search.found && ancestor.parent > 0 &&
           process_identify(&search.fs, ancestor.parent, &ancestor) == 0)
        procfs_each_pid(&search.fs, spot_our_thread, &search, "/proc/%d/task", ancestor.pid);
    procfs_release(&search.fs);
    return search.found;
}
