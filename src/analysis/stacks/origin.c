#include "analysis/stacks/origin.h"

#include <string.h>

#include "base/text.h"

enum {
    NOTABLE_PERCENT = 2
};

static const char *const runtime_modules[] = {
    "libc.",    "libc-",         "ld-",         "libpthread", "libdl",     "libstdc++", "libc++",
    "libgcc_s", "libgomp",       "libgfortran", "libomp",     "libiomp",   "libifcore", "libmpi",
    "libopen-", "libpmix",       "libucp",      "libucs",     "libuct",    "libucm",    "libfabric",
    "libhwloc", "libevent",      "mca_",        "pmix_mca_",  "libpython", "python",    "libffi",
    "libmca_",  "libmemprofile", NULL};
static const char *const runtime_functions[] = {"std::", "__gnu_cxx::", "operator new", "__libc_",
                                                NULL};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/", "/lib/python",
                                              "/lib64/python",   "/include/c++/",   NULL};
static const char *const system_folders[] = {"/usr/include/", "/usr/lib", "/lib/",
                                             "/lib64/",       "<frozen ", NULL};

static bool starts_with_one_of(const char *text, const char *const *starts)
{
    for (; text && *starts; starts++)
        if (text_starts_with(text, *starts))
            return true;
    return false;
}

static bool is_in_package(const char *path)
{
    for (const char *const *folder = package_folders; path && *folder; folder++)
        if (strstr(path, *folder))
            return true;
    return false;
}

/* A template's name starts with the type that it returns. */
static bool is_runtime_function(const char *name)
{
    const char *start = name;
    int depth = 0;

    for (const char *at = name; *at && (depth > 0 || *at != '('); at++) {
        if (depth == 0 && text_starts_with(at, "operator"))
            break;
        depth += (*at == '<') - (*at == '>');
        if (depth == 0 && *at == ' ')
            start = at + 1;
    }
    return starts_with_one_of(start, runtime_functions) || strcmp(name, "_start") == 0;
}

static bool is_runtime(const struct frame *frame)
{
    return (frame->module && starts_with_one_of(text_basename(frame->module), runtime_modules)) ||
           is_in_package(frame->module) || is_in_package(frame->file) ||
           starts_with_one_of(frame->file, system_folders) ||
           (frame->function && is_runtime_function(frame->function));
}

size_t site_own_depth(const struct stacks *stacks, const struct site *site)
{
    size_t best = 0;
    int best_merit = 0;

    for (size_t depth = 0; depth < site->frame_count; depth++) {
        const struct frame *frame = site_frame(stacks, site, depth);
        int merit = is_runtime(frame) ? frame->function != NULL : frame->function ? 3 : 2;

        if (merit > 1 && frame->file && !starts_with_one_of(frame->module, system_folders))
            return depth;
        if (merit > best_merit) {
            best = depth;
            best_merit = merit;
        }
    }
    return best;
}

struct name_lacks site_list_name_lacks(const struct site_list *list)
{
    struct name_lacks lacks = {0};
    int64_t stripped = 0, without_lines = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = list->sites[i].site;

        if (!site_is_call_stack(site) || site->frame_count == 0)
            continue;
        const struct frame *own =
            site_frame(list->stacks, site, site_own_depth(list->stacks, site));
        if (!own->module || own->file || is_runtime(own))
            continue;
        const char **module = own->function ? &lacks.without_lines : &lacks.stripped;
        int64_t *bytes = own->function ? &without_lines : &stripped;

        *module = *module ? *module : own->module;
        *bytes = sum_known(*bytes, list->sites[i].resident);
    }
    if (stripped < list->total / 100 * NOTABLE_PERCENT)
        lacks.stripped = NULL;
    if (without_lines < list->total / 100 * NOTABLE_PERCENT)
        lacks.without_lines = NULL;
    return lacks;
}
