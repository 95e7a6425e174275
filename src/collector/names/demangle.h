/* From a linker's symbol to the name in the source. */
#ifndef COLLECTOR_NAMES_DEMANGLE_H
#define COLLECTOR_NAMES_DEMANGLE_H

#include "base/common.h"

/* "Mesh::refine" for C++, without parameters, and "mesh::refine" for a member of a Fortran module;
 * to be freed. NULL for any other symbol. */
char *demangle(const char *symbol);

/* Any symbol's name, without its version or what the compiler adds to a clone; to be freed. */
char *demangle_symbol(const char *symbol);

/* "COMMON /name/" for a variable of a Fortran program that is such a block, to be freed; or NULL.
 */
char *demangle_common_block(const char *symbol);

#endif
