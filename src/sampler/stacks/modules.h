/* A process's mappings, how much of each one's PSS has no name yet, and the programs and libraries
 * in them. No byte is given out twice. */
#ifndef SAMPLER_STACKS_MODULES_H
#define SAMPLER_STACKS_MODULES_H

#include "proc/pagemap.h"
#include "sampler/stacks/elf_layout.h"

struct module {
    /* It ends in " (deleted)" if it was, and no build id could tell it from a new one. */
    const char *path;
    struct address_range loaded;     /* addresses in the process */
    uint64_t bias;                   /* an address in the process, less the ELF address */
    const struct elf_layout *layout; /* NULL if it could not be read, and then `bias` is unknown */
};

struct area {
    struct region region;
    bool anonymous;  /* private or shared */
    bool is_heap;    /* the one that brk moves, or an arena of glibc's malloc */
    bool unmeasured; /* a claim on it could not be measured */
    int64_t unclaimed;
    const struct table_sample *maker; /* of a shared one, if the caller finds it */
    const struct module *module;      /* that is loaded here, or NULL */
};

struct address_space {
    pid_t task;
    int64_t read_us;    /* when the reading began */
    struct area *areas; /* in order, and apart */
    size_t count;
    int64_t unlisted;          /* the PSS of mappings for which there was no room */
    double shared_with_others; /* for the caller to set, as in struct member */
    struct arena arena;
    struct pagemap pagemap;
};

/* The modules' files, each read once for all ranks in one reading of a node. Start it zeroed. */
struct module_files {
    struct arena arena;
    struct table by_name;
};

/* Returns -1 with errno, and then there is nothing to release. */
int address_space_read(struct address_space *space, struct procfs *fs, pid_t task, bool with_sizes);
void address_space_release(struct address_space *space);

/* The modules point into `files`. Returns -1 if memory ran out. */
int address_space_find_modules(struct address_space *space, const struct procfs *fs,
                               struct module_files *files);
void module_files_release(struct module_files *files);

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
