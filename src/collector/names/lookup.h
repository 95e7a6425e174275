/* Asks memprofile-names about addresses, in the background, and remembers its answers. */
#ifndef COLLECTOR_NAMES_LOOKUP_H
#define COLLECTOR_NAMES_LOOKUP_H

#include "record/entry.h"

#define NAMES_FILE "memprofile-names"

/* Its arguments. For each address it sends, on standard output, an ENTRY_STACKS with only
 * frames; or, for them all, one with only a problem. */
enum {
    NAMES_PATH = 1,
    NAMES_BUILD_ID,
    NAMES_SINCE_US,
    NAMES_DEPTH,    /* NAMES_SYMBOLS leaves debug information unread */
    NAMES_ADDRESSES /* in hexadecimal, a variable's after NAMES_VARIABLE */
};
#define NAMES_SYMBOLS "symbols"
#define NAMES_VARIABLE 'v'

struct event_base;
struct lookup;

struct answer {
    const struct frame *frames; /* innermost first; only their function, file and line count */
    size_t frame_count;
    const char *problem; /* why its module could not be read, or NULL */
    bool is_due;         /* it has not come yet */
};

struct lookup *lookup_create(struct event_base *base, void (*ready)(void *context), void *context);
void lookup_destroy(struct lookup *lookup);

/* What is known of a frame's address, which lasts as long as `lookup`. A new one is queued. */
const struct answer *lookup_address(struct lookup *lookup, const struct frame *frame,
                                    bool is_variable);

/* Start on the queue. True if it is empty. */
bool lookup_start(struct lookup *lookup);

/* Block until it is empty, or give up on what is left. */
void lookup_wait(struct lookup *lookup);

#endif
