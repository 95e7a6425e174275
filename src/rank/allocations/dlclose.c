/* A library's blocks outlive it, and the next one to be loaded often takes its addresses. So the
 * frames of each library that goes are given its path and build ID. Which ones will go cannot be
 * known beforehand, so all are listed. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "rank/allocations/build_id.h"
#include "rank/allocations/linkage.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/segment.h"

enum {
    MOST_MODULES = 4096,
    NAMES_SIZE = 1 << 20
};

struct listed_module {
    struct module module;
    char build_id[BUILD_ID_SIZE];
    bool stays;
};

struct module_list {
    size_t count, names_used;
    size_t unmatched; /* the modules that stay keep their order */
    char path[PATH_MAX];
    struct listed_module items[MOST_MODULES];
    char names[NAMES_SIZE];
};

static int list_module(struct dl_phdr_info *info, size_t size, void *context)
{
    struct module_list *list = context;
    size_t length = strlen(info->dlpi_name) + 1;

    (void)size;
    if (list->count == MOST_MODULES || length > NAMES_SIZE - list->names_used)
        return 1;
    struct listed_module *item = &list->items[list->count++];
    item->module = module_of(info);
    item->module.name = memcpy(list->names + list->names_used, info->dlpi_name, length);
    list->names_used += length;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *notes = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + notes->p_vaddr;

        if (notes->p_type == PT_NOTE && module_has(&item->module, start))
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            build_id_find((const void *)start, notes->p_memsz, notes->p_align, item->build_id);
    }
    return 0;
}

static int mark_staying(struct dl_phdr_info *info, size_t size, void *context)
{
    struct module_list *list = context;

    (void)size;
    for (size_t i = list->unmatched; i < list->count; i++) {
        struct listed_module *item = &list->items[i];

        if (item->module.bias == info->dlpi_addr &&
            strcmp(item->module.name, info->dlpi_name) == 0) {
            item->stays = true;
            list->unmatched = i + 1;
            break;
        }
    }
    return 0;
}

EXPORTED int dlclose(void *handle)
{
    if (!next_find())
        return -1;
    struct module_list *list = samples_start() ? segment_map(sizeof *list) : NULL;
    if (!list)
        return next.dlclose(handle);
    dl_iterate_phdr(list_module, list);
    int result = next.dlclose(handle);
    int saved = errno;

    dl_iterate_phdr(mark_staying, list);
    for (struct listed_module *item = list->items; item < list->items + list->count; item++) {
        if (item->stays)
            continue;
        /* As /proc had it while it was loaded, so that its sites stay the same. */
        if (realpath(item->module.name, list->path))
            item->module.name = list->path;
        samples_name_unloaded(&item->module, item->build_id);
    }
    segment_unmap(list, sizeof *list);
    errno = saved;
    return result;
}
