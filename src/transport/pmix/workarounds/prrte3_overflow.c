#include "transport/pmix/workarounds/prrte3_overflow.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "transport/pmix/host.h"

typedef pmix_info_t *info_creator(size_t count);

static pmix_server_connect_fn_t daemons_connect;
static info_creator *real_create;

static pmix_info_t *create_with_spare(size_t count)
{
    pmix_info_t *info = real_create(count);
    pmix_info_t *longer = info && count == 1 ? realloc(info, 2 * sizeof *info) : NULL;

    if (!longer)
        return info;
    memset(&longer[1], 0, sizeof *longer);
    return longer;
}

/* The loader protects only the whole pages of that segment, rounding both ends down. */
static bool is_read_only(const struct dl_phdr_info *library, uintptr_t address, uintptr_t page)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_GNU_RELRO)
            return address >= start / page * page &&
                   address < (start + segment->p_memsz) / page * page;
    }
    return false;
}

static void redirect(const struct dl_phdr_info *library, info_creator **slot)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *its_page = (char *)slot - (uintptr_t)slot % page;
    bool read_only = is_read_only(library, (uintptr_t)slot, page);

    if (read_only && mprotect(its_page, page, PROT_READ | PROT_WRITE) < 0)
        return;
    __atomic_store_n(slot, create_with_spare, __ATOMIC_RELEASE);
    if (read_only)
        mprotect(its_page, page, PROT_READ);
}

/* The library has called the function since it started, so its table of imports holds the address
 * by now, even with lazy binding. */
static int redirect_in_prrte(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    if (!text_starts_with(text_basename(library->dlpi_name), "libprrte."))
        return 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        info_creator **words = (info_creator **)(start - start % sizeof *words);

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (size_t j = 0; j < segment->p_memsz / sizeof *words; j++)
            if (__atomic_load_n(&words[j], __ATOMIC_RELAXED) == real_create)
                redirect(library, &words[j]);
    }
    return 1;
}

/* Only the PMIx server's thread calls this. */
static pmix_status_t on_first_connect(const pmix_proc_t ranks[], size_t rank_count,
                                      const pmix_info_t info[], size_t info_count,
                                      pmix_op_cbfunc_t done, void *context)
{
    dl_iterate_phdr(redirect_in_prrte, NULL);
    pmix_host_server.connect = daemons_connect;
    return daemons_connect(ranks, rank_count, info, info_count, done, context);
}

void prrte3_overflow_install(void)
{
    const char *version = dlsym(RTLD_DEFAULT, "prte_version_string");

    if (!version || !text_starts_with(version, "3."))
        return;
    real_create = (info_creator *)dlsym(RTLD_DEFAULT, "PMIx_Info_create");
    daemons_connect = pmix_host_server.connect;
    if (real_create && daemons_connect)
        pmix_host_server.connect = on_first_connect;
}
