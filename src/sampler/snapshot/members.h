/* A rank's PSS in a snapshot, by process. */
#ifndef SAMPLER_SNAPSHOT_MEMBERS_H
#define SAMPLER_SNAPSHOT_MEMBERS_H

#include "base/arena.h"
#include "sampler/tree.h"

/* A zeroed struct is empty. */
struct member_list {
    struct member_use *rows;
    size_t count;
};

/* Add the rows of a tree that has just been walked and split, which add up to its usage's PSS. */
void member_list_add(struct member_list *list, struct procfs *fs, const struct tree *tree,
                     const struct usage *usage, struct arena *arena);

/* Move the rows into the arena, as the reading's. */
void member_list_finish(struct member_list *list, struct arena *arena, struct reading *reading);

#endif
