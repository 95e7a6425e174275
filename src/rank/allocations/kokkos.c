/* Kokkos tells a tool the label of each allocation. We become that tool as Kokkos starts, which it
 * gives away by looking for one in the environment.
 *
 * Setting its variables instead would harm some jobs. Kokkos 3 reads only the older one, Kokkos 4
 * warns of that, and both end the program if the user names another tool later. */
#include <stdlib.h>
#include <string.h>

#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/sampling.h"

#define OLD_VARIABLE "KOKKOS_PROFILE_LIBRARY" /* every version reads it, and reads it first */
#define NEW_VARIABLE "KOKKOS_TOOLS_LIBS"      /* from 3.7 */

#define SETTER(name)                                                                               \
    "_ZN6Kokkos5Tools12Experimental" name "EPFv28Kokkos_Profiling_SpaceHandlePKcPKvmE"

enum {
    MOST_PADDING = 128 /* between the start of malloc's block and the address that we are told */
};

struct memory_space {
    char name[64];
};

typedef void data_callback(struct memory_space, const char *, void *, uint64_t);
EXPORTED data_callback kokkosp_allocate_data, kokkosp_deallocate_data;

static bool is_device(const struct memory_space *space)
{
    static const char *const kinds[] = {"Cuda", "HIP", "SYCL", "OpenMPTarget", "OpenACC"};

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strncmp(space->name, kinds[i], strlen(kinds[i])) == 0)
            return !memmem(space->name, strnlen(space->name, sizeof space->name), "Host", 4);
    return false;
}

void kokkosp_allocate_data(struct memory_space space, const char *label, void *start, uint64_t size)
{
    uintptr_t address = (uintptr_t)start;

    if (is_device(&space)) {
        if (!sampling_skips(size) && sampling_consider_as(TABLE_DEVICE, start, size))
            samples_label(address, address, label);
        return;
    }
    for (uintptr_t padding = 0; padding <= MOST_PADDING; padding += sizeof(void *))
        if (samples_label(address - padding, address, label))
            return;
}

void kokkosp_deallocate_data(struct memory_space space, const char *label, void *start,
                             uint64_t size)
{
    (void)label, (void)size;
    if (is_device(&space))
        sampling_forget(start);
}

/* False if this Kokkos does not export the functions for it, as when it is linked statically. A
 * tool that it loads afterwards replaces us. */
static bool set_callbacks(const char *library)
{
    typedef void setter(data_callback *);
    bool (*has_tool)(void) =
        (bool (*)(void))next_symbol_in(library, "_ZN6Kokkos5Tools20profileLibraryLoadedEv");
    setter *on_allocate = (setter *)next_symbol_in(library, SETTER("26set_allocate_data_callback"));
    setter *on_free = (setter *)next_symbol_in(library, SETTER("28set_deallocate_data_callback"));

    if (!has_tool || !on_allocate || !on_free)
        return false;
    if (!has_tool()) {
        on_allocate(kokkosp_allocate_data);
        on_free(kokkosp_deallocate_data);
    }
    return true;
}

EXPORTED char *getenv(const char *name)
{
    static PER_THREAD bool should_load_us; /* if Kokkos's next question is for NEW_VARIABLE */
    char *value = next.getenv(name);

    if (should_load_us) {
        should_load_us = false;
        if (strcmp(name, NEW_VARIABLE) == 0)
            return (char *)module_at((uintptr_t)set_callbacks).name;
    }
    if (!value && strcmp(name, OLD_VARIABLE) == 0 && !next.getenv(NEW_VARIABLE) &&
        samples_start()) {
        const char *library = module_at((uintptr_t)__builtin_return_address(0)).name;

        should_load_us = !set_callbacks(library);
    }
    return value;
}
