#include "sampler/stacks/elf_layout.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 57)

enum {
    MAX_SEGMENTS = 64,
    MAX_SYMBOLS = 4 * 1000 * 1000,
    NATIVE_CLASS = sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32
};

static bool read_at(int fd, uint64_t origin, uint64_t offset, void *bytes, size_t size)
{
    return offset < ADDRESS_LIMIT && origin < ADDRESS_LIMIT &&
           TEMP_FAILURE_RETRY(pread(fd, bytes, size, (off_t)(origin + offset))) == (ssize_t)size;
}

static void read_build_id(int fd, uint64_t origin, const ElfW(Phdr) * segment, char *hex)
{
    unsigned char notes[1024];
    uint64_t size = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;

    if (read_at(fd, origin, segment->p_offset, notes, size))
        build_id_find(notes, size, segment->p_align, hex);
}

static void widen(struct address_range *range, uint64_t start, uint64_t end)
{
    if (range->end == 0 || start < range->start)
        range->start = start;
    if (end > range->end)
        range->end = end;
}

static int read_segments(int fd, uint64_t origin, const ElfW(Ehdr) * header,
                         struct elf_layout *layout)
{
    ElfW(Phdr) segments[MAX_SEGMENTS];

    if (header->e_phentsize != sizeof *segments || header->e_phnum > MAX_SEGMENTS ||
        !read_at(fd, origin, header->e_phoff, segments, header->e_phnum * sizeof *segments))
        return -1;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        uint64_t start = segment->p_vaddr;

        if (segment->p_type == PT_NOTE && !*layout->build_id)
            read_build_id(fd, origin, segment, layout->build_id);
        if (segment->p_type != PT_LOAD || segment->p_memsz == 0)
            continue;
        bool first = layout->image.end == 0;
        if (start >= ADDRESS_LIMIT || segment->p_memsz >= ADDRESS_LIMIT ||
            (first ? segment->p_offset > start : start < layout->image.start))
            return -1;
        widen(&layout->image, first ? start - segment->p_offset : start, start + segment->p_memsz);
        if (segment->p_flags & PF_W)
            widen(&layout->data, start, start + segment->p_memsz);
    }
    return layout->image.end ? 0 : -1;
}

/* A stripped file still has the symbols that it exports. */
static bool find_symbols(int fd, const ElfW(Ehdr) * header, ElfW(Shdr) * symbols)
{
    ElfW(Shdr) section;

    symbols->sh_type = SHT_NULL;
    for (size_t i = 0; header->e_shentsize == sizeof section && i < header->e_shnum; i++) {
        if (!read_at(fd, header->e_shoff, i * sizeof section, &section, sizeof section))
            break;
        if (section.sh_type == SHT_SYMTAB ||
            (section.sh_type == SHT_DYNSYM && symbols->sh_type == SHT_NULL))
            *symbols = section;
    }
    return symbols->sh_type != SHT_NULL;
}

/* Of two at one address, the larger comes first. */
static int by_address(const void *a, const void *b)
{
    const struct address_range *x = a, *y = b;

    return x->start != y->start ? compare64((int64_t)x->start, (int64_t)y->start)
                                : compare64((int64_t)y->end, (int64_t)x->end);
}

static bool is_large_variable(const ElfW(Sym) * symbol, struct address_range data)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_size >= SMALLEST_VARIABLE && symbol->st_value >= data.start &&
           symbol->st_value < data.end && symbol->st_size <= data.end - symbol->st_value;
}

static void read_variables(int fd, const ElfW(Shdr) * table, struct arena *arena,
                           struct elf_layout *layout)
{
    ElfW(Sym) symbols[256];
    int64_t count = min64((int64_t)(table->sh_size / sizeof *symbols), MAX_SYMBOLS);
    size_t kept = 0;

    for (int64_t done = 0; done < count; done += (int64_t)COUNT_OF(symbols)) {
        size_t part = (size_t)min64(count - done, COUNT_OF(symbols));

        if (!read_at(fd, table->sh_offset, (uint64_t)done * sizeof *symbols, symbols,
                     part * sizeof *symbols))
            break;
        for (const ElfW(Sym) *at = symbols; at < symbols + part; at++)
            if (is_large_variable(at, layout->data) && layout->variable_count < MAX_VARIABLES &&
                ARENA_APPEND(arena, layout->variables, layout->variable_count))
                layout->variables[layout->variable_count - 1] =
                    (struct address_range){at->st_value, at->st_value + at->st_size};
    }
    /* Aliases, and Fortran's EQUIVALENCE, give the same bytes several names. */
    SORT(layout->variables, layout->variable_count, by_address);
    for (size_t i = 0; i < layout->variable_count; i++)
        if (kept == 0 || layout->variables[i].start >= layout->variables[kept - 1].end)
            layout->variables[kept++] = layout->variables[i];
    layout->variable_count = kept;
}

int elf_layout_read(int fd, uint64_t origin, struct arena *arena, struct elf_layout *layout)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) symbols;

    *layout = (struct elf_layout){0};
    if (!read_at(fd, origin, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != NATIVE_CLASS ||
        read_segments(fd, origin, &header, layout) < 0)
        return -1;
    if (origin == 0 && layout->data.end - layout->data.start >= SMALLEST_VARIABLE &&
        find_symbols(fd, &header, &symbols))
        read_variables(fd, &symbols, arena, layout);
    return 0;
}
