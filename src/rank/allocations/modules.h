/* Which program or library an address belongs to. */
#ifndef RANK_ALLOCATIONS_MODULES_H
#define RANK_ALLOCATIONS_MODULES_H

#include <stdbool.h>
#include <stdint.h>

struct module {
    uintptr_t start, end;
    uintptr_t unwind_table; /* PT_GNU_EH_FRAME, or 0 */
};

/* Empty if there is none. It takes the dynamic linker's lock, which is recursive. */
struct module module_at(uintptr_t address);

static inline bool module_has(const struct module *module, uintptr_t address)
{
    return module->start <= address && address < module->end;
}

#endif
