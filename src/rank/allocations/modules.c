#include "rank/allocations/modules.h"

#include <link.h>

struct search {
    uintptr_t address;
    struct module found;
};

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    struct search *search = context;
    struct module module = {.start = UINTPTR_MAX};
    bool has_it = false;

    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + info->dlpi_phdr[i].p_memsz;

        if (info->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            module.unwind_table = start;
        if (info->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        has_it |= start <= search->address && search->address < end;
        module.start = start < module.start ? start : module.start;
        module.end = end > module.end ? end : module.end;
    }
    if (has_it)
        search->found = module;
    return has_it;
}

struct module module_at(uintptr_t address)
{
    struct search search = {.address = address};

    dl_iterate_phdr(visit, &search);
    return search.found;
}
