/* Looking at a job that is already running, for the commands that do so. */
#ifndef CLI_ATTACH_ATTACH_H
#define CLI_ATTACH_ATTACH_H

#include <sys/types.h>

/* The values of --job, --pid and --hosts as they were typed; NULL where there was none. */
struct attach_target {
    const char *job;
    const char *pid;
    const char *hosts;
};

/* Start a process that watches the target, as `memprofile attach --watch` does. Returns the pipe
 * from which its record can be read. It ends when the job does, or when the pipe is closed; the
 * caller then waits for `child`.
 *
 * It prints only complaints, a line each, to the descriptor `errors`. If the target is bad or
 * cannot be attached to, it says why there, writes no record, and exits with status 2. */
int attach_follow(const struct attach_target *target, int errors, pid_t *child);

#endif
