/* Items that are found by a key, and listed in the order in which they were made. A zeroed struct
 * is empty. For our own processes only: it ends the process when memory runs out. */
#ifndef BASE_KEYED_LIST_H
#define BASE_KEYED_LIST_H

#include "base/arena.h"

struct keyed_list {
    void **items; /* the caller may sort them */
    size_t count;
    struct table index;
    struct arena arena; /* holds the items and copies of their keys */
};

/* The item under a key. If there is none, a zeroed one of `size` bytes is made. */
void *keyed_item(struct keyed_list *list, const void *key, size_t length, size_t size);
void keyed_list_release(struct keyed_list *list);

#endif
