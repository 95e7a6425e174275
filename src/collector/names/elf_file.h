/* The names in one ELF file, and in its separate debug file. Only memprofile-names links this. */
#ifndef COLLECTOR_NAMES_ELF_FILE_H
#define COLLECTOR_NAMES_ELF_FILE_H

#include "base/arena.h"
#include "base/error.h"
#include "record/entry.h"

enum {
    MAX_INLINED = 64,     /* frames for one address; the innermost of any more are left out */
    MAX_NAME_LENGTH = 512 /* a longer name is cut */
};

struct elf_file;

/* NULL unless this is the file that ran: it has that build id or, if `build_id` is "", it has none
 * and has not changed since `since_us` on the real-time clock. */
struct elf_file *elf_file_open(const char *path, const char *build_id, int64_t since_us,
                               bool symbols_only, struct error *error);
void elf_file_close(struct elf_file *file);

/* Each fills in the function, file and line of the frames at an address, innermost first, and
 * returns their number, which is 0 if nothing is known. Rising addresses are found fastest. */
size_t elf_file_code(struct elf_file *file, uint64_t address, struct arena *arena,
                     struct frame frames[static MAX_INLINED]);
size_t elf_file_variable(struct elf_file *file, uint64_t address, struct arena *arena,
                         struct frame *frame);

#endif
