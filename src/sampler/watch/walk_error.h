/* A pass reads the counters and then walks one process after another, while the job runs on. A page
 * that gains a user half-way can be counted in full for one and in half for the other. A second
 * look at the counters, which changes nothing that the next pass relies on, bounds such errors. */
#ifndef SAMPLER_WATCH_WALK_ERROR_H
#define SAMPLER_WATCH_WALK_ERROR_H

#include "sampler/watch/watched.h"

/* The most by which this pass's walks overstate one rank or, with NULL, the node. */
int64_t walk_error_bound(struct watch *watch, const struct rank *only);

/* After the pass's last walk. Where one exceeds its estimate and pages have changed hands since the
 * counters were read, believe only what those pages cannot explain. Otherwise the change would
 * count twice, now and when the counters show it, and make a false peak. A low walk is left as it
 * is: it makes none, and it is what corrects an estimate that another job's shared memory has
 * raised. */
void walk_error_correct(struct watch *watch);

#endif
