/* Idle threads and forked children: company that a monitor must not count twice. */
#ifndef CLI_LOAD_COMPANY_H
#define CLI_LOAD_COMPANY_H

#include "cli/load/region.h"

/* Start threads that sleep until the process ends. */
int company_start_threads(int64_t count, struct error *error);

struct children {
    int64_t count;
    int leash; /* they end when this closes, so also when the parent is killed */
};

/* Fork children that hold the caller's private pages, copy-on-write, and all of `shared`.
 * On failure none is left. */
int company_fork(struct children *children, int64_t count, const struct region *shared,
                 struct error *error);

/* End the children and wait for them. */
void company_dismiss(struct children *children);

#endif
