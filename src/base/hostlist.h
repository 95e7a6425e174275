/* Lists of hosts as Slurm and Hydra take them: "n[01-04,7],gpu[1-2]x[1-2]" or "n1:4,n2:4". */
#ifndef BASE_HOSTLIST_H
#define BASE_HOSTLIST_H

#include "base/words.h"

enum {
    HOSTLIST_MAX = 1 << 20
};

/* Call `visit` with each name in order, until it returns false. A count after ':' is dropped.
 * Returns -1 at the first part that is malformed, or past HOSTLIST_MAX names. */
typedef bool hostlist_visitor(void *context, const char *host);
int hostlist_each(const char *list, hostlist_visitor *visit, void *context);

/* The same, adding each name to `hosts`. */
int hostlist_expand(const char *list, struct words *hosts);

/* The length of a name without its domain. */
size_t host_short_length(const char *host);

#endif
