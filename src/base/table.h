/* A hash table from byte strings to pointers. A zeroed struct is an empty table.
 * It keeps the caller's key pointers, so keys must outlive it. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/common.h"

struct table {
    struct table_slot *slots;
    size_t count;
    size_t capacity;
};

/* The value under a key, or NULL. */
void *table_get(const struct table *table, const void *key, size_t length);

/* Add or replace. Returns -1 if memory ran out. */
int table_put(struct table *table, const void *key, size_t length, void *value);

/* The same, ending the process instead, as in base/alloc.h. */
void xtable_put(struct table *table, const void *key, size_t length, void *value);

void table_release(struct table *table);

#endif
