#include "base/process_limit.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    LEAST_ROOM = 64
};

static rlim_t count_own_threads(void)
{
    DIR *all = opendir("/proc");
    uid_t user = getuid();
    rlim_t count = 0;

    for (const struct dirent *entry; all && (entry = readdir(all));) {
        char tasks[sizeof entry->d_name + sizeof "/task"];
        struct stat status;

        snprintf(tasks, sizeof tasks, "%s/task", entry->d_name);
        /* That folder has a link for each thread. */
        if (*tasks >= '1' && *tasks <= '9' && fstatat(dirfd(all), tasks, &status, 0) == 0 &&
            status.st_uid == user && status.st_nlink > 2)
            count += status.st_nlink - 2;
    }
    if (all)
        closedir(all);
    return count;
}

int process_limit_check(struct error *error)
{
    struct rlimit limit;
    struct sysinfo host;

    /* Most limits are above the threads of all users together, and then none need be counted. */
    if (getrlimit(RLIMIT_NPROC, &limit) < 0 ||
        (sysinfo(&host) == 0 && limit.rlim_cur >= (rlim_t)host.procs + LEAST_ROOM) ||
        limit.rlim_cur >= count_own_threads() + LEAST_ROOM)
        return 0;
    return fail(error, "'ulimit -u' is %llu, which leaves room for under %d more processes",
                (unsigned long long)limit.rlim_cur, LEAST_ROOM);
}
