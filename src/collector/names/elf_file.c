#include "collector/names/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "collector/names/debug_file.h"
#include "collector/names/demangle.h"

enum {
    MAX_NESTING = 64
};

struct elf_file {
    Dwfl *session;
    Dwfl_Module *module;
    bool symbols_only;
    bool has_fortran;
    Dwarf_Die unit;       /* the compilation unit of the last address */
    Dwarf_Die *functions; /* those of it that have code */
    size_t function_count;
};

static bool is_the_one_that_ran(const struct elf_file *file, const struct stat *status,
                                const char *build_id, int64_t since_us)
{
    const unsigned char *bytes;
    struct buffer own = {0};
    GElf_Addr address;
    int length = dwfl_module_build_id(file->module, &bytes, &address);

    if (length > 0)
        buffer_add_hex(&own, bytes, (size_t)length);
    bool is_same = strcmp(buffer_text(&own), build_id) == 0;
    buffer_release(&own);
    return is_same &&
           (*build_id ||
            status->st_ctim.tv_sec * 1000000 + status->st_ctim.tv_nsec / 1000 < since_us);
}

static bool has_fortran(Dwfl_Module *module)
{
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Addr address;
        GElf_Sym symbol;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

        if (name && (text_starts_with(name, "_gfortran_") || text_starts_with(name, "_FortranA") ||
                     strcmp(name, "MAIN__") == 0))
            return true;
    }
    return false;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

struct elf_file *elf_file_open(const char *path, const char *build_id, int64_t since_us,
                               bool symbols_only, struct error *error)
{
    static const Dwfl_Callbacks thorough = {.find_debuginfo = debug_file_find};
    static const Dwfl_Callbacks sparing = {.find_debuginfo = find_no_debug_file};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0) {
        error_set(error, "it cannot be opened on the host that collects: %s", strerror(errno));
        return NULL;
    }
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->symbols_only = symbols_only;
    file->session = must(dwfl_begin(symbols_only ? &sparing : &thorough));
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        file->module = dwfl_report_elf(file->session, path, path, fd, 0, true);
    if (!file->module)
        close(fd);
    dwfl_report_end(file->session, NULL, NULL);
    if (!file->module || !is_the_one_that_ran(file, &status, build_id, since_us)) {
        error_set(error, file->module && !*build_id
                             ? "it is newer than the job and has no build id to tell it by"
                             : "the file that is there now is not the one that ran");
        elf_file_close(file);
        return NULL;
    }
    file->has_fortran = has_fortran(file->module);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    dwfl_end(file->session);
    free(file->functions);
    free(file);
}

/* The nearest symbol is no name unless it covers the address. */
static const char *symbol_at(const struct elf_file *file, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(file->module, address, &offset, &symbol, NULL, NULL, NULL);

    return name && *name && offset < symbol.st_size ? name : NULL;
}

/* Frees `name`, which may be NULL. */
static const char *keep_name(struct arena *arena, char *name)
{
    if (!name)
        return NULL;
    size_t length = strlen(strlen(name) > MAX_NAME_LENGTH ? text_drop_arguments(name) : name);

    if (length > MAX_NAME_LENGTH) {
        length = MAX_NAME_LENGTH - strlen("...");
        while (length > 0 && (name[length] & 0xc0) == 0x80)
            length--;
        memcpy(name + length, "...", sizeof "...");
    }
    const char *kept = must((void *)arena_text(arena, name));
    free(name);
    return kept;
}

/* A function can lie in a namespace, a module, a class, or another function. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void list_functions(struct elf_file *file, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;

    if (depth == MAX_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges)))
            *XAPPEND(file->functions, file->function_count) = child;
        if (tag != DW_TAG_inlined_subroutine)
            list_functions(file, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

/* Make file->unit the one with this address, which is then given in the debug file's terms. */
static bool enter_unit(struct elf_file *file, Dwarf_Addr *address)
{
    Dwarf_Addr bias;

    if (file->symbols_only || !dwfl_module_getdwarf(file->module, &bias))
        return false;
    Dwarf_Die *unit = dwfl_module_addrdie(file->module, *address, &bias);
    *address -= bias;
    if (file->unit.addr && dwarf_haspc(&file->unit, *address) > 0)
        return true;
    /* Clang writes no index of addresses. */
    if (!unit || dwarf_haspc(unit, *address) <= 0)
        for (unit = NULL; (unit = dwfl_module_nextcu(file->module, unit, &bias));)
            if (dwarf_haspc(unit, *address) > 0)
                break;
    if (!unit)
        return false;
    file->unit = *unit;
    file->function_count = 0;
    list_functions(file, &file->unit, 0);
    return true;
}

/* The function at an address and the calls inlined there, outermost first. */
static size_t find_calls(const struct elf_file *file, Dwarf_Addr address,
                         Dwarf_Die calls[static MAX_INLINED + 1])
{
    size_t count = 0;
    Dwarf_Die scope;

    for (size_t i = 0; i < file->function_count && count == 0; i++)
        if (dwarf_haspc(&file->functions[i], address) > 0)
            calls[count++] = file->functions[i];
    for (int end = count ? dwarf_child(&calls[0], &scope) : 1; !end && count <= MAX_INLINED;) {
        if (dwarf_haspc(&scope, address) <= 0) {
            end = dwarf_siblingof(&scope, &scope);
            continue;
        }
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
        end = dwarf_child(&scope, &scope);
    }
    return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : otherwise;
}

/* Only a mangled name has the class or module in it. `symbol` may be NULL. */
static char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linkage = text_of(function, DW_AT_linkage_name);
    const char *plain = text_of(function, DW_AT_name);

    linkage = linkage ? linkage : text_of(function, DW_AT_MIPS_linkage_name);
    linkage = linkage ? linkage : symbol;
    char *name = linkage ? demangle(linkage) : NULL;
    if (name || plain)
        return name ? name : strstr(plain, "._omp_fn.") ? demangle_symbol(plain) : xstrdup(plain);
    return linkage ? demangle_symbol(linkage) : NULL;
}

static void set_place(struct elf_file *file, const char *source, Dwarf_Word line,
                      struct arena *arena, struct frame *frame)
{
    const char *folder = text_of(&file->unit, DW_AT_comp_dir);

    if (!source)
        return;
    char *path = *source != '/' && folder && *folder == '/' ? xasprintf("%s/%s", folder, source)
                                                            : xstrdup(source);
    frame->file = must((void *)arena_intern(arena, path, strnlen(path, PATH_MAX)));
    frame->line = line > 0 && line <= INT32_MAX ? (int32_t)line : (int32_t)UNKNOWN;
    free(path);
}

static void set_place_of_call(struct elf_file *file, Dwarf_Die *call, struct arena *arena,
                              struct frame *frame)
{
    Dwarf_Files *sources;

    if (dwarf_getsrcfiles(&file->unit, &sources, NULL) == 0)
        set_place(file,
                  dwarf_filesrc(sources, number_of(call, DW_AT_call_file, SIZE_MAX), NULL, NULL),
                  number_of(call, DW_AT_call_line, 0), arena, frame);
}

static void set_place_of_address(struct elf_file *file, Dwarf_Addr address, struct arena *arena,
                                 struct frame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(&file->unit, address);
    int line;

    if (row && dwarf_lineno(row, &line) == 0)
        set_place(file, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line, arena, frame);
}

static struct frame frame_of(const char *function)
{
    return (struct frame){.function = function, .line = UNKNOWN, .offset = UNKNOWN};
}

size_t elf_file_code(struct elf_file *file, uint64_t address, struct arena *arena,
                     struct frame frames[static MAX_INLINED])
{
    const char *symbol = symbol_at(file, address);
    Dwarf_Die calls[MAX_INLINED + 1];
    Dwarf_Addr inner = address;
    bool has_unit = enter_unit(file, &inner);
    size_t depth = has_unit ? find_calls(file, inner, calls) : 0;
    size_t count = 0;

    for (size_t i = depth < MAX_INLINED ? depth : MAX_INLINED; i-- > 0;) {
        frames[count] = frame_of(keep_name(arena, function_name(&calls[i], i ? NULL : symbol)));
        if (i + 1 < depth)
            set_place_of_call(file, &calls[i + 1], arena, &frames[count]);
        else
            set_place_of_address(file, inner, arena, &frames[count]);
        count += frames[count].function != NULL;
    }
    /* With no calls to go by, the address's line may be that of a function inlined into this one.
     */
    if (count == 0 && symbol)
        frames[count++] = frame_of(keep_name(arena, demangle_symbol(symbol)));
    return count;
}

size_t elf_file_variable(struct elf_file *file, uint64_t address, struct arena *arena,
                         struct frame *frame)
{
    const char *symbol = symbol_at(file, address);

    if (!symbol)
        return 0;
    char *block = file->has_fortran ? demangle_common_block(symbol) : NULL;
    *frame = frame_of(keep_name(arena, block ? block : demangle_symbol(symbol)));
    return 1;
}
