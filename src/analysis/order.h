/* The order in which hosts, nodes and steps are listed. */
#ifndef ANALYSIS_ORDER_H
#define ANALYSIS_ORDER_H

#include <string.h>

#include "record/entry.h"

/* Natural order: n2 before n10. NULL comes first. */
static inline int compare_names(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strverscmp(a, b) : a ? 1 : -1;
}

/* The same, for sorting an array of names. */
static inline int compare_names_at(const void *a, const void *b)
{
    return compare_names(*(const char *const *)a, *(const char *const *)b);
}

/* By host, then by daemon, so that nodes which watch one daemon are neighbours. */
static inline int compare_nodes(const struct node *a, const struct node *b)
{
    int order = compare_names(a->host, b->host);

    if (order == 0)
        order = compare64(a->daemon_pid, b->daemon_pid);
    return order ? order : compare64(a->id, b->id);
}

static inline bool nodes_share_daemon(const struct node *a, const struct node *b)
{
    return a->daemon_pid != UNKNOWN && a->daemon_pid == b->daemon_pid &&
           strcmp(a->host, b->host) == 0;
}

#endif
