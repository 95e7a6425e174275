#include "collector/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static bool belongs_to(int fd, Dwfl_Module *module)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const unsigned char *wanted;
    const void *own;
    GElf_Addr address;
    int length = dwfl_module_build_id(module, &wanted, &address);
    bool is_same = elf && length > 0 && dwelf_elf_gnu_build_id(elf, &own) == length &&
                   memcmp(own, wanted, (size_t)length) == 0;

    elf_end(elf);
    return is_same;
}

int debug_file_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    const char *path, const char *link, GElf_Word crc, char **found)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    int fd = dwfl_build_id_find_debuginfo(module, data, name, base, path, link, crc, found);

    for (size_t i = 0; fd < 0 && path && link && i < COUNT_OF(places); i++) {
        char *candidate = xasprintf("%s%.*s%s%s", places[i][0], (int)(text_basename(path) - path),
                                    path, places[i][1], link);

        /* A program and its debug file may have the same name. */
        fd = strcmp(candidate, path) == 0 ? -1 : open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0 && belongs_to(fd, module)) {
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
