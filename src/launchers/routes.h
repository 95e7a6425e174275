/* How to start a probe on each host of a running job. */
#ifndef LAUNCHERS_ROUTES_H
#define LAUNCHERS_ROUTES_H

#include <sys/types.h>

#include "base/error.h"
#include "base/words.h"
#include "record/settings.h"

/* What a probe is to read. No such word needs quotes in a shell. */
#define TARGET_JOB "job:"       /* every step of the scheduler's job, and its batch script */
#define TARGET_PID "pid:"       /* a launcher's ranks on this host; or any other process's tree */
#define TARGET_LAUNCH "launch:" /* a launcher's ranks on another host, by launch_key_find's key */

enum route_kind {
    ROUTE_LOCAL,
    ROUTE_SHELL, /* to one host */
    ROUTE_STEP,  /* to any number, as a step of the scheduler's job */
};

struct route {
    enum route_kind kind;
    struct words hosts;
    int32_t gpus;         /* on each, for ROUTE_STEP */
    const char *obstacle; /* why it cannot be taken; or NULL */
    const char *target;   /* the probe's */
};

struct routes {
    struct route *all;
    size_t count;
    struct words shell;   /* for ROUTE_SHELL */
    struct words command; /* the job's, for its record */
    const char *launcher; /* its name; or NULL */
    const char
        *unfollowed; /* a launcher in a process's tree, whose ranks are out of sight; or NULL */
};

/* Call one of these, once, on a zeroed struct. An error is fit to be the user's one line. `hosts`
 * is a host list that replaces those found, or NULL. */
int routes_to_job(struct routes *routes, const char *id, int64_t timeout_ms, struct error *error);
int routes_to_process(struct routes *routes, pid_t pid, const char *hosts, int64_t timeout_ms,
                      struct error *error);

/* Add the words that start the probe at `probe` on these hosts of a route. */
void route_command(const struct routes *routes, const struct route *route,
                   const struct words *hosts, const char *probe, const struct sampling *sampling,
                   struct words *command);

/* Whether two names are of one host, if need be without their domains. */
bool host_is_same(const char *a, const char *b);

#endif
