/* The programs and libraries that a process has loaded. Each file is read once for all ranks. */
#ifndef SAMPLER_STACKS_MODULES_H
#define SAMPLER_STACKS_MODULES_H

#include "base/arena.h"
#include "proc/pagemap.h"
#include "sampler/stacks/elf_layout.h"

/* A process's mappings, and how much of each one's PSS has no name yet. No byte is given out twice.
 */

struct area {
    struct region region;
    bool anonymous;  /* private or shared */
    bool is_heap;    /* the one that brk moves, or an arena of glibc's malloc */
    bool unmeasured; /* a claim on it could not be measured */
    int64_t unclaimed;
};

struct address_space {
    pid_t task;
    int64_t read_us;    /* when the reading began */
    struct area *areas; /* in order, and apart */
    size_t count;
    int64_t unlisted;          /* the PSS of mappings for which there was no room */
    double shared_with_others; /* for the caller to set, as in struct member */
    struct arena paths;
    struct pagemap pagemap;
};

/* Returns -1 with errno, and then there is nothing to release. */
int address_space_read(struct address_space *space, struct procfs *fs, pid_t task, bool with_sizes);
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

struct module_cache;

struct module {
    const char
        *path; /* ends in " (deleted)" if it was, and no build id could tell it from a new one */
    struct address_range loaded;     /* addresses in the process */
    uint64_t bias;                   /* an address in the process, less the ELF address */
    const struct elf_layout *layout; /* NULL if it could not be read, and then `bias` is unknown */
};

/* Valid while the address space is, and until the cache is next used. */
struct module_list {
    struct module *items; /* in order, and apart */
    size_t count;
};

/* `*cache` starts as NULL. Returns -1 if memory ran out. Free `list->items` in any case. */
int modules_find(struct module_cache **cache, const struct procfs *fs, struct address_space *space,
                 struct module_list *list);
void module_cache_destroy(struct module_cache *cache);

/* The module at an address, or NULL. */
const struct module *module_at(const struct module_list *list, uint64_t address);

#endif
