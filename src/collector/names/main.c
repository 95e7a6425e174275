/* memprofile-names: looks up addresses in one ELF file and its separate debug file, for the
 * collector. See names.h. */
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/text.h"
#include "collector/names/demangle.h"
#include "collector/names/names.h"
#include "record/stream.h"

#define MOST_MEMORY (192 * MIB)

enum {
    MAX_INLINED = 64,     /* frames for one address; the innermost of any more are left out */
    MAX_NAME_LENGTH = 512 /* a longer name is cut */
};

static struct {
    Dwfl *session;
    Dwfl_Module *module;
    bool symbols_only;
    bool has_fortran;
    Dwarf_Die unit;       /* the compilation unit of the last address */
    Dwarf_Die *functions; /* those of it that have code */
    size_t function_count;
    struct arena names;
} file;

static bool has_build_id(const void *id, ssize_t length)
{
    const unsigned char *own;
    GElf_Addr address;

    return dwfl_module_build_id(file.module, &own, &address) == length &&
           (length == 0 || (length > 0 && memcmp(own, id, (size_t)length) == 0));
}

/* libdw's own search also asks servers, and loading its client for that takes longer than reading
 * most files. This one goes by the build id, then by the name that the module gives: beside it, in
 * .debug there, and under /usr/lib/debug. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word crc, char **found)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};

    if (file.symbols_only)
        return -1;
    int fd = dwfl_build_id_find_debuginfo(module, data, name, base, path, link, crc, found);
    for (size_t i = 0; fd < 0 && path && link && i < COUNT_OF(places); i++) {
        char *candidate = xasprintf("%s%.*s%s%s", places[i][0], (int)(text_basename(path) - path),
                                    path, places[i][1], link);
        const void *id = NULL;

        /* A program and its debug file may have the same name. */
        fd = strcmp(candidate, path) == 0 ? -1 : open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
        ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
        bool belongs = length > 0 && has_build_id(id, length);

        elf_end(elf);
        if (belongs) {
            *found = candidate;
            return fd;
        }
        if (fd >= 0)
            close(fd);
        fd = -1;
        free(candidate);
    }
    return fd;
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

/* It fails unless this is the file that ran. */
static int open_file(const char *path, const char *build_id, int64_t since_us, struct error *error)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    unsigned char id[64];
    struct stat status;

    if (fd < 0)
        return fail(error, "it cannot be opened on the host that collects: %s", strerror(errno));
    file.session = must(dwfl_begin(&callbacks));
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        file.module = dwfl_report_elf(file.session, path, path, fd, 0, true);
    dwfl_report_end(file.session, NULL, NULL);
    if (!file.module || !has_build_id(id, (ssize_t)text_from_hex(build_id, id, sizeof id)))
        return fail(error, "the file that is there now is not the one that ran");
    if (!*build_id && status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000 >= since_us)
        return fail(error, "it is newer than the job and has no build id to tell it by");
    file.has_fortran = has_fortran(file.module);
    return 0;
}

/* The nearest symbol is no name unless it covers the address. */
static const char *symbol_at(uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(file.module, address, &offset, &symbol, NULL, NULL, NULL);

    return name && *name && offset < symbol.st_size ? name : NULL;
}

/* Frees `name`, which may be NULL. */
static struct frame frame_named(char *name)
{
    struct frame frame = {.line = UNKNOWN, .offset = UNKNOWN};

    if (!name)
        return frame;
    size_t length = strlen(strlen(name) > MAX_NAME_LENGTH ? text_drop_arguments(name) : name);

    if (length > MAX_NAME_LENGTH) {
        length = MAX_NAME_LENGTH - strlen("...");
        while (length > 0 && (name[length] & 0xc0) == 0x80)
            length--;
        memcpy(name + length, "...", sizeof "...");
    }
    frame.function = must((void *)arena_text(&file.names, name));
    free(name);
    return frame;
}

static int list_function(Dwarf_Die *function, void *context)
{
    (void)context;
    if (dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges))
        *XAPPEND(file.functions, file.function_count) = *function;
    return DWARF_CB_OK;
}

/* Make file.unit the one with this address, which is then given in the debug file's terms. */
static bool enter_unit(Dwarf_Addr *address)
{
    Dwarf_Addr bias;

    if (file.symbols_only || !dwfl_module_getdwarf(file.module, &bias))
        return false;
    Dwarf_Die *unit = dwfl_module_addrdie(file.module, *address, &bias);
    *address -= bias;
    if (file.unit.addr && dwarf_haspc(&file.unit, *address) > 0)
        return true;
    /* Clang writes no index of addresses. */
    if (!unit || dwarf_haspc(unit, *address) <= 0)
        for (unit = NULL; (unit = dwfl_module_nextcu(file.module, unit, &bias));)
            if (dwarf_haspc(unit, *address) > 0)
                break;
    if (!unit)
        return false;
    file.unit = *unit;
    file.function_count = 0;
    dwarf_getfuncs(&file.unit, list_function, NULL, 0);
    return true;
}

/* The function at an address and the calls inlined there, outermost first. */
static size_t find_calls(Dwarf_Addr address, Dwarf_Die calls[static MAX_INLINED + 1])
{
    size_t count = 0;
    Dwarf_Die scope;

    for (size_t i = 0; i < file.function_count && count == 0; i++)
        if (dwarf_haspc(&file.functions[i], address) > 0)
            calls[count++] = file.functions[i];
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

static void set_place(const char *source, Dwarf_Word line, struct frame *frame)
{
    const char *folder = text_of(&file.unit, DW_AT_comp_dir);

    if (!source)
        return;
    char *path = *source != '/' && folder && *folder == '/' ? xasprintf("%s/%s", folder, source)
                                                            : xstrdup(source);
    frame->file = must((void *)arena_intern(&file.names, path, strnlen(path, PATH_MAX)));
    frame->line = line > 0 && line <= INT32_MAX ? (int32_t)line : (int32_t)UNKNOWN;
    free(path);
}

static void set_place_of_call(Dwarf_Die *call, struct frame *frame)
{
    Dwarf_Files *sources;

    if (dwarf_getsrcfiles(&file.unit, &sources, NULL) == 0)
        set_place(dwarf_filesrc(sources, number_of(call, DW_AT_call_file, SIZE_MAX), NULL, NULL),
                  number_of(call, DW_AT_call_line, 0), frame);
}

static void set_place_of_address(Dwarf_Addr address, struct frame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(&file.unit, address);
    int line;

    if (row && dwarf_lineno(row, &line) == 0)
        set_place(dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line, frame);
}

/* Returns the number of frames, innermost first, which is 0 if nothing is known. */
static size_t name_address(uint64_t address, bool is_variable,
                           struct frame frames[static MAX_INLINED])
{
    const char *symbol = symbol_at(address);
    Dwarf_Die calls[MAX_INLINED + 1];
    Dwarf_Addr inner = address;
    size_t depth = !is_variable && enter_unit(&inner) ? find_calls(inner, calls) : 0;
    size_t count = 0;

    for (size_t i = depth < MAX_INLINED ? depth : MAX_INLINED; i-- > 0;) {
        frames[count] = frame_named(function_name(&calls[i], i ? NULL : symbol));
        if (i + 1 < depth)
            set_place_of_call(&calls[i + 1], &frames[count]);
        else
            set_place_of_address(inner, &frames[count]);
        count += frames[count].function != NULL;
    }
    if (count > 0 || !symbol)
        return count;
    /* It gets no line: with no calls to go by, that may be of a function inlined into this one. */
    char *block = is_variable && file.has_fortran ? demangle_common_block(symbol) : NULL;
    *frames = frame_named(block ? block : demangle_symbol(symbol));
    return 1;
}

/* This may run in the job's cgroup. Past the limit it dies, and is asked again for symbols alone.
 */
static void yield_to_job(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0) {
        ssize_t ignored = write(fd, "1000", 4);

        (void)ignored;
        close(fd);
    }
    prctl(PR_SET_DUMPABLE, 0);
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_DATA, &(struct rlimit){MOST_MEMORY, MOST_MEMORY});
#endif
}

static int answer(struct stacks found)
{
    return stream_send_entry(STDOUT_FILENO, &(struct entry){ENTRY_STACKS, .stacks = found});
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc < NAMES_ADDRESSES) {
        say("%s is started by memprofile, and not by hand", NAMES_FILE);
        return STATUS_BAD_INPUT;
    }
    yield_to_job();
    file.symbols_only = strcmp(argv[NAMES_DEPTH], NAMES_SYMBOLS) == 0;
    if (open_file(argv[NAMES_PATH], argv[NAMES_BUILD_ID], strtoll(argv[NAMES_SINCE_US], NULL, 10),
                  &error) < 0)
        return answer((struct stacks){.problem = error.text}) < 0 ? EXIT_FAILURE : STATUS_OK;
    for (int i = NAMES_ADDRESSES; i < argc; i++) {
        bool is_variable = argv[i][0] == NAMES_VARIABLE;
        struct frame frames[MAX_INLINED];
        size_t count = name_address(strtoull(argv[i] + is_variable, NULL, 16), is_variable, frames);

        if (answer((struct stacks){.frames = frames, .frame_count = count}) < 0)
            return EXIT_FAILURE;
    }
    return STATUS_OK;
}
