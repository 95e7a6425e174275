/* A process's mappings, and how much of each one's PSS has no name yet. No byte is given out twice.
 */
#ifndef SAMPLER_STACKS_ADDRESS_SPACE_H
#define SAMPLER_STACKS_ADDRESS_SPACE_H

#include "base/arena.h"
#include "proc/pagemap.h"

struct area {
    struct region region;
    bool anonymous;  /* private or shared */
    bool is_heap;    /* the one that brk moves, or an arena of glibc's malloc */
    bool unmeasured; /* a claim on it could not be measured */
    int64_t unclaimed;
};

struct address_space {
    pid_t task;
    struct area *areas; /* in order, and apart */
    size_t count;
    int64_t unlisted; /* the PSS of mappings for which there was no room */
    struct arena paths;
    struct pagemap pagemap;
};

/* Returns -1 with errno, and then there is nothing to release. */
int address_space_read(struct address_space *space, struct procfs *fs, pid_t task);
void address_space_release(struct address_space *space);

/* The first area that ends above an address, or `areas + count`. */
struct area *address_space_from(const struct address_space *space, uint64_t address);

enum claim_scope {
    CLAIM_ANONYMOUS,
    CLAIM_WRITABLE
};

/* Take the PSS of [start, end) from the areas of that scope, and return it. */
int64_t address_space_claim(struct address_space *space, enum claim_scope scope, uint64_t start,
                            uint64_t end);

#endif
