#include "analysis/stacks/origin.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "launchers/variables.h"

/* Each list holds shell patterns, with spaces between. '?' stands for a space in a name. */

#define C_LIBRARIES "libc.so* libc-2.* libpthread[.-]* ld-linux* ld64.so* ld-2.*"
#define ALLOCATORS "libjemalloc* libtcmalloc* libmimalloc* libtbbmalloc*"

static const char allocator_functions[] =
    "malloc calloc realloc reallocarray memalign posix_memalign aligned_alloc valloc pvalloc mmap "
    "mmap64 mremap __libc_*alloc __libc_reallocarray operator?new operator?new[[]] "
    "std::allocator<*>::allocate std::allocator_traits<*>::allocate "
    "std::__new_allocator<*>::allocate __gnu_cxx::new_allocator<*>::allocate "
    "_gfortrani_x*alloc* for_allocate* for_alloc_allocatable*";

static const char mpi_libraries[] =
    "libmpi.so* libmpi_mpifh* libmpi_usempi* libmpi_cxx* libmpi_abi* libmpi_cray* libmpi_gnu* "
    "libmpi_intel* libmpi_nvidia* libmpi_ibm* libmpi_gtl_* libmpich* libmpifort* libmpicxx* "
    "libopen-pal* libopen-rte* libopen-orted* liboshmem* libmca_common_* mca_*.so pmix_mca_*.so "
    "libpmix* libpmi.so* libpmi2.so* libpals* libprrte* libuc[cmpst].so* libuc[cmst]_* libfabric* "
    "lib*-fi.so libpsm2* libpsm_infinipath* libinfinipath* libibverbs* librdmacm* libmlx[45]* "
    "libefa.so* lib*-rdmav*.so libcxi* libhcoll* libsharp* libxpmem*";

/* For an MPI that is linked into the program. A function named MPI_* may be a user's wrapper. */
static const char mpi_functions[] = "PMPI_* MPIR_* MPID_* MPIDI_* MPIDU_* ompi_* opal_*";

/* Libraries that work for whoever calls them. */
static const char support_libraries[] =
    C_LIBRARIES " " ALLOCATORS " libdl[.-]* librt[.-]* libm.so* libnss_* libstdc++* libgcc_s* "
                "libevent* libhwloc* hwloc_*.so libnuma* libxml2* libz.so* libudev* libnl-* "
                "libpciaccess* libcuda* libnvidia-* libamdhip* libhsa-* libze_*";

static const char mpi_segments[] =
    "*vader_segment* *sm_segment* *open_mpi* */ompi.* */openmpi-sessions* *shared_mem_*pool* "
    "*osc_sm.* *osc_rdma.* */prte.* */prterun.* *pmix_dstor* *pmix-gds* *pmix.* *ucx_shm* "
    "*mpich_shar_* *mpich_shm* *Intel_MPI_* *psm_shm* *psm2_shm* *psm3_shm* *fi_shm* "
    "smseg-* smdataseg-* *pmix_shared-segment* dstore_sm.* "
    "*mv2_shm* *ib_shmem* *ib_pool* */dev/infiniband/* */dev/hfi1* */dev/cxi*";

static const char language_modules[] =
    C_LIBRARIES " libdl* libstdc++* libc++* libgcc_s* libgfortran* libifcore* libgomp* libomp* "
                "libiomp* libnvomp* libpython* python* libffi* libstd-* libmemprofile*";
static const char language_functions[] =
    "std::* __gnu_cxx::* operator?new* __libc_* _start GOMP_* gomp_* __kmp* alloc::* <alloc::* "
    "__rust* __rdl_*";
static const char language_files[] = "*/include/c++/* */rustc[/-]* */rustlib/* <frozen?*";
static const char package_files[] =
    "*/site-packages/* */dist-packages/* */lib/python* */lib64/python*";
static const char system_files[] = "/usr/include/* /usr/lib* /lib/* /lib64/*";
static const char library_files[] = "*/third_party/* */external/* */_deps/* */Eigen/src/* "
                                    "*/spack-stage* */.cargo/* */rust/deps/*";

static bool matches(const char *name, const char *patterns)
{
    char pattern[64];

    for (size_t length; name && (length = text_next_word(&patterns)) > 0; patterns += length) {
        if (!strchr("*[", *patterns) && *patterns != *name)
            continue;
        *(char *)mempcpy(pattern, patterns, length) = '\0';
        const char *plain = pattern + (*pattern == '*');

        /* fnmatch is slow in a UTF-8 locale, and most names lack the pattern's first letters. */
        if (memmem(name, strlen(name), plain, strcspn(plain, "*?[")) &&
            fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_in(const struct frame *frame, const char *libraries)
{
    return frame->module && matches(text_basename(frame->module), libraries);
}

bool site_has_frame(const struct stacks *stacks, const struct site *site, const char *patterns)
{
    for (size_t depth = 0; depth < site->frame_count; depth++)
        if (matches(site_frame(stacks, site, depth)->function, patterns) ||
            is_in(site_frame(stacks, site, depth), patterns))
            return true;
    return false;
}

static bool is_allocators(const struct frame *frame)
{
    return is_in(frame, ALLOCATORS) ||
           (frame->module && matches(frame->function, allocator_functions));
}

size_t call_stack_trim(struct frame *frames, size_t count)
{
    size_t first = 0;
    size_t end = 0;

    for (size_t i = 0; i < count; i++)
        if (!is_in(&frames[i], STACKS_FILE))
            frames[end++] = frames[i];
    /* A stripped program's _start has no name, but what it calls has. */
    if (end > 2 && (text_equal(frames[end - 1].function, "_start") ||
                    matches(frames[end - 2].function, "__libc_start_main*")))
        end--;
    size_t own_end = end;
    while (own_end > 0 && is_in(&frames[own_end - 1], C_LIBRARIES))
        own_end--;
    end = own_end ? own_end : end;
    while (first + 1 < end && is_allocators(&frames[first]))
        first++;
    if (first > 0)
        memmove(frames, frames + first, (end - first) * sizeof *frames);
    return end - first;
}

static bool is_mpis(const struct frame *frame)
{
    return is_in(frame, mpi_libraries) ||
           (frame->module && matches(frame->function, mpi_functions));
}

static bool share_folder(const char *a, const char *b)
{
    size_t length = (size_t)(text_basename(a) - a);

    return strncmp(a, b, length) == 0 && text_basename(b) == b + length;
}

/* Whether `frame`, which MPI called, is the application's code. `callers` starts at MPI's frame. A
 * library that was installed with the system or with MPI is not, unless it also called MPI. */
static bool is_callback(const struct frame *frame, const struct frame *callers, size_t count)
{
    /* Python's frames have a file; code that MPI has since unloaded has none. */
    if (!frame->module)
        return frame->file != NULL;
    if (is_in(frame, support_libraries) || text_equal(frame->module, callers->module))
        return false;
    for (size_t i = 1; i < count; i++)
        if (text_equal(frame->module, callers[i].module))
            return true;
    return !is_in(frame, "*.so *.so.*") ||
           !(matches(frame->module, "/lib/* /lib64/* /usr/lib/* /usr/lib64/*") ||
             share_folder(frame->module, callers->module));
}

bool call_stack_is_of_mpi(enum site_kind kind, const struct frame *frames, size_t count)
{
    size_t mpi = 0;

    if (count > 0 && (kind == SITE_SHARED || kind == SITE_FILE) &&
        (matches(frames->module, mpi_segments) || matches(frames->function, mpi_segments)))
        return true;
    while (mpi < count && !is_mpis(&frames[mpi]))
        mpi++;
    for (size_t i = 0; mpi < count && i < mpi; i++)
        if (is_callback(&frames[i], frames + mpi, count - mpi))
            return false;
    return mpi < count;
}

static bool is_wrapper(const char *name)
{
    static const char *const patterns[] = {
        "*[cm]alloc",  "*[!p]realloc",     "*[_:]alloc",        "*memalign",
        "Petsc*alloc", "Petsc*[cm]alloc*", "*::Memory::create", "*::Memory::grow"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* `name` is the function's without arguments. */
static enum origin origin_of(const struct frame *frame, const char *name)
{
    const char *space = strrchr(name, ' '); /* a template's name may start with its type */

    if (is_in(frame, language_modules) || matches(frame->file, language_files) ||
        matches(name, language_functions) || (space && matches(space + 1, language_functions)))
        return ORIGIN_LANGUAGE;
    if (is_wrapper(name))
        return ORIGIN_WRAPPER;
    if (is_in(frame, mpi_libraries) || is_in(frame, "libhwloc* libevent*"))
        return ORIGIN_MPI;
    if (matches(frame->module, package_files) || matches(frame->file, package_files))
        return ORIGIN_PACKAGE;
    if (!frame->module && !frame->file) /* generated code */
        return ORIGIN_LANGUAGE;
    if (!frame->file || matches(frame->module, system_files) ||
        matches(frame->file, system_files) || matches(frame->file, library_files) ||
        matches(name, "Kokkos::*") || is_in(frame, "lib*kokkos*"))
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
    return !site_is_call_stack(site) &&
           site_has_frame(stacks, site, "[[]memprofile* libmemprofile*");
}
