/* What a node needs to know of a program or library: where it lies, which build it is, and where
 * its large variables are. The file is only read, never mapped, and nothing in it is trusted. */
#ifndef SAMPLER_STACKS_ELF_LAYOUT_H
#define SAMPLER_STACKS_ELF_LAYOUT_H

#include "base/arena.h"
#include "rank/allocations/build_id.h"

enum {
    SMALLEST_VARIABLE = 64 * 1024,
    MAX_VARIABLES = 16384,
};

/* ELF addresses. */
struct address_range {
    uint64_t start;
    uint64_t end;
};

struct elf_layout {
    struct address_range image;      /* from the address of the file's first byte */
    struct address_range data;       /* from the first writable segment to the last, with .bss */
    char build_id[BUILD_ID_SIZE];    /* in hex, or "" */
    struct address_range *variables; /* within `data`, in order, and apart */
    size_t variable_count;
};

/* Read a file of this machine's class; or, if `origin` is not 0, only the headers of one that is
 * loaded at that address of a process whose memory `fd` reads. Up to 64 segments, 65,535 sections
 * and 4 million symbols are looked at. Returns -1 if it is no such file. */
int elf_layout_read(int fd, uint64_t origin, struct arena *arena, struct elf_layout *layout);

#endif
