/* The programs and libraries that a process has loaded. Each file is read once for all ranks. */
#ifndef SAMPLER_STACKS_MODULES_H
#define SAMPLER_STACKS_MODULES_H

#include "sampler/stacks/address_space.h"
#include "sampler/stacks/elf_layout.h"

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
