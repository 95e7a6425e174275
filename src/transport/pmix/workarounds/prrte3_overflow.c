#include "transport/pmix/workarounds/prrte3_overflow.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "transport/pmix/host.h"

#define PADDED_FUNCTION "PMIx_Info_create"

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

/* The loader has already made the dynamic section's addresses absolute, on most machines. */
static void *at_address(const struct dl_phdr_info *library, uintptr_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

/* 0 if the dynamic section has no such entry. */
static uintptr_t dynamic_value(const struct dl_phdr_info *library, int64_t tag)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        if (library->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = at_address(library, library->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* Where one table of relocations puts the address of PADDED_FUNCTION; or NULL. */
static info_creator **find_slot(const struct dl_phdr_info *library, int64_t table, int64_t size)
{
    const Elf64_Rela *relocations = at_address(library, dynamic_value(library, table));
    const Elf64_Sym *symbols = at_address(library, dynamic_value(library, DT_SYMTAB));
    const char *names = at_address(library, dynamic_value(library, DT_STRTAB));
    size_t count = dynamic_value(library, size) / sizeof *relocations;

    for (size_t i = 0; i < count; i++)
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, PADDED_FUNCTION) ==
            0)
            return at_address(library, relocations[i].r_offset);
    return NULL;
}

static int redirect_in_prrte(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    if (!text_starts_with(text_basename(library->dlpi_name), "libprrte.") ||
        dynamic_value(library, DT_RELAENT) != sizeof(Elf64_Rela))
        return 0;
    info_creator **slot = find_slot(library, DT_JMPREL, DT_PLTRELSZ);
    /* A library built with -fno-plt has its calls among the other relocations. */
    if (!slot)
        slot = find_slot(library, DT_RELA, DT_RELASZ);
    if (slot)
        redirect(library, slot);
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
    real_create = (info_creator *)dlsym(RTLD_DEFAULT, PADDED_FUNCTION);
    daemons_connect = pmix_host_server.connect;
    if (real_create && daemons_connect)
        pmix_host_server.connect = on_first_connect;
}
