/* A trial launch: our probe takes the place of the user's program, and each rank says what it
 * finds. */
#ifndef CLI_DOCTOR_TRIAL_H
#define CLI_DOCTOR_TRIAL_H

#include "base/buffer.h"

enum trial_kind {
    TRIAL_STOCK, /* the launcher alone */
    TRIAL_PMIX,  /* under `run`, as are the rest */
    TRIAL_AGENT,
    TRIAL_EXEC, /* with agents started by `memprofile exec` */
};

struct trial_host {
    char *name;
    unsigned facts; /* of enum fact: those that all of its ranks found */
    int64_t probes;
};

struct trial {
    struct trial_host *hosts; /* in natural order */
    size_t host_count;
    int status;           /* the launcher's; UNKNOWN if it ran out of time */
    struct buffer others; /* the lines of output that are not answers */
};

/* `self` is the path of the memprofile command. */
void trial_run(struct trial *trial, enum trial_kind kind, const char *self, char *const *launcher,
               int64_t timeout_ms);
void trial_release(struct trial *trial);

#endif
