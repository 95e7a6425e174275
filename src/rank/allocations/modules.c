#include "rank/allocations/modules.h"

#include <link.h>

struct search {
    uintptr_t address;
    struct module found;
};

struct module module_of(const struct dl_phdr_info *info)
{
    struct module module = {.start = UINTPTR_MAX, .bias = info->dlpi_addr, .name = info->dlpi_name};

    for (int i = 0; i < info->dlpi_phnum; i++) {
        uintptr_t start = module.bias + info->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + info->dlpi_phdr[i].p_memsz;

        if (info->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            module.unwind_table = start;
        if (info->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        module.start = start < module.start ? start : module.start;
        module.end = end > module.end ? end : module.end;
    }
    return module;
}

/* Another module may lie between the segments of a program. */
static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    struct search *search = context;

    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->found = module_of(info);
            return 1;
        }
    }
    return 0;
}

struct module module_at(uintptr_t address)
{
    struct search search = {.address = address};

    dl_iterate_phdr(visit, &search);
    return search.found;
}
