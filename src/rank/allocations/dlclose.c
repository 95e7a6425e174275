/* The next library to be loaded often takes the addresses of one that has gone, and would be blamed
 * for its blocks. Libraries that go only because this one needed them are not noticed. */
#include <dlfcn.h>
#include <link.h>

#include "rank/allocations/linkage.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/samples.h"

EXPORTED int dlclose(void *handle)
{
    if (!next_find())
        return -1;
    /* In glibc, a handle is the library's link map. */
    uintptr_t inside = (uintptr_t)((const struct link_map *)handle)->l_ld;
    struct module module = module_at(inside);
    int result = next.dlclose(handle);

    if (result == 0 && module.end && !module_at(inside).end)
        samples_forget_code(module.start, module.end);
    return result;
}
