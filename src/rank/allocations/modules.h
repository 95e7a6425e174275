/* Which program or library an address belongs to. */
#ifndef RANK_ALLOCATIONS_MODULES_H
#define RANK_ALLOCATIONS_MODULES_H

#include <stdbool.h>
#include <stdint.h>

struct dl_phdr_info;

struct module {
    uintptr_t start, end;
    uintptr_t bias;         /* an address in the process, less that in the file */
    uintptr_t unwind_table; /* PT_GNU_EH_FRAME, or 0 */
    const char *name;       /* as it was opened; "" for the program */
};

struct module module_of(const struct dl_phdr_info *info);

/* Empty if there is none. It takes the dynamic linker's lock, which is recursive. */
struct module module_at(uintptr_t address);

static inline bool module_has(const struct module *module, uintptr_t address)
{
    return module->start <= address && address < module->end;
}

#endif
