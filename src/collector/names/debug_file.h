/* Finds a module's separate debug file, on disk only. libdw's own search also asks servers, and
 * loading its client for that takes longer than reading most files. */
#ifndef COLLECTOR_NAMES_DEBUG_FILE_H
#define COLLECTOR_NAMES_DEBUG_FILE_H

#include <elfutils/libdwfl.h>

/* libdw's find_debuginfo. The file must have the module's build id, and is looked for by that, then
 * by the name that the module gives: beside it, in .debug there, and under /usr/lib/debug. */
int debug_file_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    const char *path, const char *link, GElf_Word crc, char **found);

#endif
