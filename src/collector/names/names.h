/* Gives the addresses in a job's stacks their names. A helper process reads the ELF files, one at a
 * time, so that a bad file or a hung file system costs only that file's names. Each address is
 * looked up once. Like the rest of the collector, this ends the process if memory runs out. */
#ifndef COLLECTOR_NAMES_NAMES_H
#define COLLECTOR_NAMES_NAMES_H

#include "base/arena.h"
#include "collector/query.h"
#include "record/entry.h"

#define NAMES_FILE "memprofile-names"

/* The helper's arguments. For each address it sends, on standard output, an ENTRY_STACKS with only
 * frames, innermost first; or, for them all, one with only a problem. */
enum {
    NAMES_PATH = 1,
    NAMES_BUILD_ID, /* if "", the file must not have changed since NAMES_SINCE_US */
    NAMES_SINCE_US,
    NAMES_DEPTH,    /* NAMES_SYMBOLS leaves debug information unread */
    NAMES_ADDRESSES /* in hexadecimal, a variable's after NAMES_VARIABLE; rising ones are fastest */
};
#define NAMES_SYMBOLS "symbols"
#define NAMES_VARIABLE 'v'

/* Zero it, then set the first four. */
struct names {
    struct event_base *base;
    void (*ready)(void *context); /* some look-ups have ended */
    void *context;
    int64_t since_us; /* when the job began, by the real-time clock */
    struct arena arena;
    struct table modules;
    struct table addresses;
    struct address **queue; /* the helper that runs was asked for those before `batch_end` */
    size_t queue_count, answered, batch_end;
    struct query query;
};

void names_release(struct names *names);

/* Start to look up, in the background, the addresses of `raw` that are new. True if all are known;
 * otherwise ask again when `ready` is called. `raw` must be sound, and need not outlive the call.
 */
bool names_request(struct names *names, const struct stacks *raw);

/* Block until all look-ups have ended: usually for a fraction of a second, and for 20 s at most. */
void names_wait(struct names *names);

/* Name the frames of stacks that were requested, expand inlined calls, drop the allocator's frames
 * and those above main, set `of_mpi`, and merge the sites that became equal. A frame that cannot be
 * named keeps its module and offset. The result is all in the arena. */
void names_resolve(struct names *names, struct stacks *stacks, struct arena *arena);

#endif
