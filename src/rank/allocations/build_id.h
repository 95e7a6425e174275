/* An ELF file's build ID, for the rank and for its reader. */
#ifndef RANK_ALLOCATIONS_BUILD_ID_H
#define RANK_ALLOCATIONS_BUILD_ID_H

#include <link.h>
#include <string.h>

enum {
    MAX_BUILD_ID = 32, /* bytes */
    BUILD_ID_SIZE = 2 * MAX_BUILD_ID + 1
};

/* If these bytes of a PT_NOTE segment hold one, writes it in hex over the zeros in `hex`. */
static inline void build_id_find(const unsigned char *notes, uint64_t size, uint64_t alignment,
                                 char hex[static BUILD_ID_SIZE])
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    ElfW(Nhdr) note;

    for (uint64_t at = 0; !*hex && at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note;
        uint64_t value = (name + note.n_namesz + mask) & ~mask;

        if (value + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp(notes + name, "GNU", sizeof "GNU") == 0 && note.n_descsz <= MAX_BUILD_ID)
            for (size_t i = 0; i < 2 * (size_t)note.n_descsz; i++)
                hex[i] = "0123456789abcdef"[notes[value + i / 2] >> (i % 2 ? 0 : 4) & 15];
        at = (value + note.n_descsz + mask) & ~mask;
    }
}

#endif
