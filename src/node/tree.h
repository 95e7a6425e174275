/* A process and its descendants, and their memory taken together. */
#ifndef NODE_TREE_H
#define NODE_TREE_H

#include "proc/process.h"
#include "record/entry.h"

struct member {
    struct identity identity;
    pid_t task;   /* where its memory can be read; 0 until it is first counted */
    bool borrows; /* it may use another member's address space, and is not counted while it does */
    struct counters now;
    int64_t inherited; /* anonymous memory that it probably still shares with its parent */
    int64_t walk_anon; /* what the last walk found */
};

/* What one pass over the cheap counters saw change. */
struct tree_change {
    int64_t stirred;   /* bytes whose sharing may have changed: forks, exits, copies on write */
    int64_t spike_rss; /* the tree's RSS at a peak since the last pass, or 0 */
    int64_t lost_rss;  /* of the largest process that has gone, or 0 */
    pid_t lost_pid;
    int32_t lost_status; /* its wait status, or UNKNOWN */
};

/* A zeroed struct is an empty tree. */
struct tree {
    struct member *members; /* parents before children */
    size_t count;
    struct counters sum; /* `hwm` is that of the largest member */
    int64_t inherited;
};

void tree_release(struct tree *tree);
int tree_add(struct tree *tree, const struct identity *identity);
const struct member *tree_find(const struct tree *tree, pid_t pid);

/* Read the cheap counters and drop the members that have gone. */
void tree_count(struct tree *tree, struct procfs *fs, struct tree_change *change);

/* Walk the page tables of the members as last counted. Returns the number of address spaces, or -1
 * with errno: ESRCH if one has gone or called exec. Either way `memory` gets all that is known. */
int tree_walk(struct tree *tree, struct procfs *fs, struct memory *memory, int64_t *anon_drift);

/* Why a walk failed with this errno, for the user. */
const char *tree_problem(int error_number);

#endif
