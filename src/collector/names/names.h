/* Gives the addresses in a job's stacks their names. A helper process reads the ELF files, one at a
 * time, so that a bad file or a hung file system costs only that file's names. Each address is
 * looked up once. Like the rest of the collector, this ends the process if memory runs out. */
#ifndef COLLECTOR_NAMES_NAMES_H
#define COLLECTOR_NAMES_NAMES_H

#include "base/arena.h"
#include "record/entry.h"

struct event_base;
struct names;

/* `ready`, which may be NULL, is called from the event loop whenever some look-ups have ended. */
struct names *names_create(struct event_base *base, void (*ready)(void *context), void *context);
void names_destroy(struct names *names);

/* Start to look up, in the background, the addresses of `raw` that are new. True if names_resolve
 * would not have to wait; otherwise ask again when `ready` is called. `raw` need not outlive the
 * call. */
bool names_request(struct names *names, const struct stacks *raw);

/* Make `named`, all in the arena, from `raw`: name its frames, expand inlined calls, drop the
 * allocator's frames and those above main, set `of_mpi`, and merge the sites that became equal. A
 * frame that cannot be named keeps its module and offset.
 *
 * This blocks until the look-ups have ended, usually for a fraction of a second and for 20 s at
 * most. So while the job runs, call it only once names_request has returned true. Returns -1 if
 * memory ran out. */
int names_resolve(struct names *names, const struct stacks *raw, struct arena *arena,
                  struct stacks *named);

#endif
