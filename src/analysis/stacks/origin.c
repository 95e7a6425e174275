#include "analysis/stacks/origin.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static const char *const language_modules[] = {
    "libc.",     "libc-",       "ld-",       "libpthread", "libdl",         "libstdc++", "libc++",
    "libgcc_s",  "libgfortran", "libifcore", "libgomp",    "libomp",        "libiomp",   "libnvomp",
    "libpython", "python",      "libffi",    "libstd-",    "libmemprofile", NULL};
static const char *const language_functions[] = {
    "std::", "__gnu_cxx::", "operator new", "__libc_", "GOMP_",  "gomp_",
    "__kmp", "alloc::",     "<alloc::",     "__rust",  "__rdl_", NULL};
static const char *const language_folders[] = {"/include/c++/", "/rustc/",  "/rustc-",
                                               "/rustlib/",     "<frozen ", NULL};
static const char *const mpi_modules[] = {
    "libmpi",    "libopen-", "libpmix",  "libucp", "libucs",    "libuct",  "libucm",
    "libfabric", "libhwloc", "libevent", "mca_",   "pmix_mca_", "libmca_", NULL};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/", "/lib/python",
                                              "/lib64/python", NULL};
static const char *const system_folders[] = {"/usr/include/", "/usr/lib", "/lib/", "/lib64/", NULL};
static const char *const library_folders[] = {
    "/third_party/", "/external/", "/_deps/",     "/Eigen/src/",
    "/spack-stage",  "/.cargo/",   "/rust/deps/", NULL};
static const char *const wrapper_patterns[] = {
    "*[cm]alloc",       "*[!p]realloc",      "*[_:]alloc",      "*memalign", "Petsc*alloc",
    "Petsc*[cm]alloc*", "*::Memory::create", "*::Memory::grow", NULL};

static bool starts_with_one_of(const char *text, const char *const *starts)
{
    for (; text && *starts; starts++)
        if (text_starts_with(text, *starts))
            return true;
    return false;
}

static bool has_one_of(const char *text, const char *const *parts)
{
    for (; text && *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool is_wrapper(const char *name)
{
    for (const char *const *pattern = wrapper_patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* `name` is the function's without arguments. */
static enum origin origin_of(const struct frame *frame, const char *name)
{
    const char *module = frame->module ? text_basename(frame->module) : NULL;
    const char *space = strrchr(name, ' '); /* a template's name may start with its type */

    if (starts_with_one_of(module, language_modules) || has_one_of(frame->file, language_folders) ||
        starts_with_one_of(name, language_functions) || strcmp(name, "_start") == 0 ||
        (space && starts_with_one_of(space + 1, language_functions)))
        return ORIGIN_LANGUAGE;
    if (is_wrapper(name))
        return ORIGIN_WRAPPER;
    if (starts_with_one_of(module, mpi_modules))
        return ORIGIN_MPI;
    if (has_one_of(frame->module, package_folders) || has_one_of(frame->file, package_folders))
        return ORIGIN_PACKAGE;
    if (!frame->module && !frame->file) /* generated code */
        return ORIGIN_LANGUAGE;
    if (!frame->file || starts_with_one_of(frame->module, system_folders) ||
        starts_with_one_of(frame->file, system_folders) ||
        has_one_of(frame->file, library_folders) || text_starts_with(name, "Kokkos::") ||
        (module && strstr(module, "kokkos") && text_starts_with(module, "lib")))
        return ORIGIN_LIBRARY;
    return ORIGIN_USER;
}

enum origin *frame_origins(const struct stacks *stacks)
{
    enum origin *origins = xcalloc(stacks->frame_count, sizeof *origins);

    for (size_t i = 0; i < stacks->frame_count; i++) {
        const struct frame *frame = &stacks->frames[i];
        char *name = xstrdup(frame->function ? frame->function : "");

        origins[i] = origin_of(frame, text_drop_arguments(name));
        free(name);
    }
    return origins;
}

/* A header in PREFIX/include is a library's, unless the source that calls it is below PREFIX too,
 * or reached it by a relative path. */
static bool is_foreign_header(const char *file, const char *source)
{
    const char *folder = NULL;

    for (const char *at = file; (at = strstr(at, "/include/")); at++)
        folder = at;
    return folder && source && !strstr(file, "/../include/") &&
           strncmp(file, source, (size_t)(folder - file) + 1) != 0;
}

size_t site_own_depth(const struct stacks *stacks, const struct site *site,
                      const enum origin *origins)
{
    const char *source = NULL;
    size_t best = 0;
    unsigned best_merit = 0;

    for (size_t depth = site->frame_count; depth-- > 0;) {
        const struct frame *frame = site_frame(stacks, site, depth);
        enum origin origin = origins[site->frames[depth].index];

        if (origin == ORIGIN_USER && is_foreign_header(frame->file, source))
            origin = ORIGIN_LIBRARY;
        else if (origin == ORIGIN_USER && !strstr(frame->file, "/include/"))
            source = frame->file;
        /* In a daemon, MPI's own libraries are what the user asks about. */
        if (stacks->of_daemons && origin >= ORIGIN_MPI)
            origin = ORIGIN_LIBRARY;
        unsigned merit = 2 * origin + (frame->function != NULL);

        if (merit >= best_merit) {
            best = depth;
            best_merit = merit;
        }
    }
    return best;
}

bool site_is_profilers(const struct stacks *stacks, const struct site *site)
{
    static const char *const names[] = {"[memprofile", "libmemprofile", NULL};

    if (site_is_call_stack(site) || site->frame_count == 0)
        return false;
    const struct frame *frame = site_frame(stacks, site, 0);

    return (frame->function && starts_with_one_of(text_basename(frame->function), names)) ||
           (frame->module && starts_with_one_of(text_basename(frame->module), names));
}
