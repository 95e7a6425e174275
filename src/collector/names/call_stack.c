#include "collector/names/call_stack.h"

#include <fnmatch.h>
#include <string.h>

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

static bool matches(const char *name, const char *patterns)
{
    char pattern[64];

    for (size_t length; name && (length = text_next_word(&patterns)) > 0; patterns += length) {
        if (*patterns != '*' && *patterns != *name)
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
